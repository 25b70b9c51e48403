package slack

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"
	"github.com/go-faster/jx"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// maxItem is the largest message, user or channel in an export.
const maxItem = 8 << 20

// A tree is the files of an export.
type tree interface {
	// walk calls f with each file, in the same order every time.
	walk(f func(entry) error) error
}

// An entry is one file of a tree.
type entry struct {
	name string // with forward slashes
	// digest is made of the name and, in a zip, a checksum. In a folder the size and the time stand in for that.
	digest uint64
	read   func(f func(io.Reader) error) error
}

// listedDigest returns [entry.digest].
func (e entry) listedDigest() (uint64, error) { return e.digest, nil }

// contentDigest changes with the name and the content.
func (e entry) contentDigest() (uint64, error) {
	sum := xxhash.New()
	err := e.read(func(content io.Reader) error {
		_, err := io.Copy(sum, io.MultiReader(strings.NewReader(e.name+"\n"), content))
		return err
	})
	if err != nil {
		return 0, protocol.Configf("%s in the export: %v", e.name, err).WithHint("download the export again")
	}
	return sum.Sum64(), nil
}

// A folderTree is the path of an export that has been unpacked.
type folderTree string

func (t folderTree) walk(f func(entry) error) error {
	return fs.WalkDir(os.DirFS(string(t)), ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		info, err := d.Info()
		if err != nil {
			return err
		}
		return f(entry{name, xxhash.Sum64(fmt.Appendf(nil, "%s %d %d", name, info.Size(), info.ModTime().UnixNano())), func(read func(io.Reader) error) error {
			file, err := os.Open(filepath.Join(string(t), name))
			if err != nil {
				return err
			}
			defer file.Close()
			return read(file)
		}})
	})
}

// A link to a file carries a token that opens all files of the export.
var linkToken = regexp.MustCompile(`[?&]t=xox[a-z]-[A-Za-z0-9-]+`)

// A budget fails a read that goes on for too long without an item's end.
type budget struct {
	io.Reader
	left int
}

var errItemTooLarge = fmt.Errorf("an item is over the limit of %d MiB", maxItem>>20)

func (b *budget) Read(p []byte) (int, error) {
	if b.left <= 0 {
		return 0, errItemTooLarge
	}
	n, err := b.Reader.Read(p)
	b.left -= n
	return n, err
}

// tellAlive is for long stretches that yield no rows.
func (e *export) tellAlive(ctx context.Context) {
	if time.Since(e.lastSign) > time.Second/2 {
		e.lastSign = time.Now()
		sdk.Notify(ctx, protocol.Notice{Kind: protocol.NoticeAlive})
	}
}

// each calls f with each object in a file that holds a list of them.
func (e *export) each(ctx context.Context, file entry, f func([]byte) error) error {
	if file.read == nil {
		return nil
	}
	e.tellAlive(ctx)
	var stopped error
	err := file.read(func(r io.Reader) error {
		limited := &budget{transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxItem}
		e.decoder.Reset(limited)
		err := e.decoder.Arr(func(d *jx.Decoder) (err error) {
			if d.Next() != jx.Object {
				return errNotList
			}
			if e.buffer, err = d.RawAppend(e.buffer[:0]); err != nil || !utf8.Valid(e.buffer) {
				return errNotList
			}
			item := e.buffer
			limited.left = maxItem
			if bytes.Contains(item, []byte("t=xox")) {
				item = linkToken.ReplaceAll(item, nil)
			}
			stopped = cmp.Or(ctx.Err(), f(item))
			return stopped
		})
		switch {
		case limited.left <= 0:
			return errItemTooLarge
		case err != nil || e.decoder.Skip() != io.EOF: //nolint:errorlint // a wrapped EOF is a value cut short
			return errNotList
		}
		return nil
	})
	if stopped != nil {
		return fmt.Errorf("%s: %w", file.name, stopped)
	} else if err != nil {
		return protocol.Configf("%s in the export: %v", file.name, err).WithHint("download the export again")
	}
	return nil
}

var errNotList = errors.New("it is not a whole JSON list of objects in UTF-8")
