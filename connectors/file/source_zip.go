package file

import (
	"archive/zip"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/connectors/file/internal/xlsxfile"
	"github.com/lighterdata/lighter/internal/objstore"
	"github.com/lighterdata/lighter/protocol"
)

const (
	// A zip archive or a workbook may unpack to leastUnpacked, or to mostRatio times its size if that is more.
	leastUnpacked = 1 << 30
	mostRatio     = 200

	// An archive is read in blocks, which grow between these sizes while they follow one another.
	leastBlock = 64 << 10
	mostBlock  = 4 << 20
)

// A member is a file inside a zip archive.
type member struct {
	name  string
	index int
	size  int64
}

// An archive is an open zip file. It is not for concurrent use.
type archive struct {
	*zip.Reader
	blocks *blockReader
	// book is set once the archive has been opened as a workbook.
	book *xlsxfile.Workbook
}

// withArchive calls use with the object as a zip file. The last one stays open, since its members or sheets are read in turn.
func (s *source) withArchive(ctx context.Context, o objstore.Object, use func(*archive) error) (err error) {
	a := s.lastArchive.Swap(nil)
	if a == nil || a.blocks.object != o {
		a.close()
		a = &archive{blocks: &blockReader{ranges: ranges{ctx, s.store, o}, watch: watched{ctx: ctx, alive: true}}}
		if a.Reader, err = openZip(a.blocks, o.Size, o.Size); err != nil {
			return err
		}
	}
	a.blocks.ctx, a.blocks.watch.ctx = ctx, ctx
	err = use(a)
	s.lastArchive.Swap(a).close()
	return err
}

func (a *archive) close() {
	if a != nil && a.book != nil {
		a.book.Close()
	}
}

// openZip refuses an archive by the sizes that it states, which no member can then exceed. stored is the size of the file that holds it.
func openZip(r io.ReaderAt, size, stored int64) (*zip.Reader, error) {
	z, err := zip.NewReader(r, size)
	if err != nil {
		return nil, notZip(r, err)
	}
	room := uint64(max(leastUnpacked, mostRatio*stored))
	for _, f := range z.File {
		if f.UncompressedSize64 > room {
			return nil, protocol.Configf("it unpacks to more than the limit, which is %d GiB or %d times its size if that is more", leastUnpacked>>30, mostRatio).
				WithHint("if you trust it, unpack it yourself, or save its sheets as CSV")
		}
		room -= f.UncompressedSize64
	}
	return z, nil
}

func notZip(r io.ReaderAt, err error) error {
	head := make([]byte, len(oleSignature))
	if _, headErr := r.ReadAt(head, 0); headErr == nil && string(head) == oleSignature {
		return protocol.Configf("it is a workbook that has a password, or is in the old .xls format").WithHint("save it as .xlsx without a password")
	}
	return broken(extZip, err)
}

// members lists the archive's files by name.
func (a *archive) members() ([]*member, error) {
	var members []*member
	for i, f := range a.File {
		name := strings.TrimLeft(strings.ReplaceAll(f.Name, `\`, "/"), "/")
		name = strings.TrimPrefix(name, "./")
		if f.Mode().IsRegular() && !isHiddenName(name) {
			members = append(members, &member{name: name, index: i, size: int64(f.UncompressedSize64)})
		}
	}
	slices.SortFunc(members, func(a, b *member) int { return strings.Compare(a.name, b.name) })
	for i := 1; i < len(members); i++ {
		if members[i].name == members[i-1].name {
			return nil, protocol.Configf("it holds two files named %s", printable(members[i].name)).WithHint("unpack the one that you want")
		}
	}
	return members, nil
}

// withMember calls use with the bytes of a file in an archive.
func (s *source) withMember(ctx context.Context, f *input, use func(io.Reader) error) error {
	return s.withArchive(ctx, f.Object, func(a *archive) error {
		const encrypted = 0x1
		packed := a.File[f.member.index]
		body, err := packed.Open()
		if packed.Flags&encrypted != 0 || errors.Is(err, zip.ErrAlgorithm) {
			return protocol.Configf("it has a password, or is packed by another method than deflate").WithHint("unpack the archive")
		}
		if err != nil {
			return broken(extZip, err)
		}
		defer body.Close()
		return use(decompressed{body, extZip})
	})
}

// withUnpacked calls use with a copy of a file in an archive, for a format that is not read from start to end.
func (s *source) withUnpacked(ctx context.Context, f *input, use func(io.ReaderAt) error) error {
	copied, err := os.CreateTemp("", "lighter-zip-")
	if err != nil {
		return cannotUnpack(err)
	}
	defer copied.Close()
	if err := os.Remove(copied.Name()); err != nil { // so that not even a killed process leaves it behind
		return cannotUnpack(err)
	}
	err = s.withMember(ctx, f, func(body io.Reader) error {
		_, err := io.Copy(copied, &watched{ctx: ctx, r: body, alive: true})
		return err
	})
	if err != nil {
		return cannotUnpack(err)
	}
	return use(copied)
}

func cannotUnpack(err error) error {
	if _, described := errors.AsType[*protocol.Failure](err); described {
		return err
	}
	return &protocol.Failure{Message: "unpack it into a temporary file", Err: err, Hint: "make room in the temporary folder, or set TMPDIR"}
}

// A blockReader spares a bucket a request for each of the small reads that unpacking makes.
type blockReader struct {
	ranges
	block []byte
	start int64
	// watch tells the runner that work goes on.
	watch watched
}

func (b *blockReader) ReadAt(p []byte, offset int64) (n int, err error) {
	for n < len(p) {
		at := offset + int64(n)
		if at < 0 || at >= b.object.Size {
			return n, io.EOF
		}
		if at < b.start || at >= b.start+int64(len(b.block)) {
			if err := b.fetch(at); err != nil {
				return n, err
			}
		}
		n += copy(p[n:], b.block[at-b.start:])
	}
	b.watch.tell()
	return n, nil
}

func (b *blockReader) fetch(at int64) error {
	size := leastBlock
	if at == b.start+int64(len(b.block)) {
		size = min(max(2*len(b.block), leastBlock), mostBlock)
	}
	size = int(min(int64(size), b.object.Size-at))
	b.start, b.block = at, slices.Grow(b.block[:0], size)[:size]
	_, err := b.ranges.ReadAt(b.block, at)
	if err != nil {
		b.block = nil
	}
	return err
}
