package file

import (
	"context"
	"io"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"
)

// Over SFTP, and on some file systems, new content can have the version of the old.
// The version of such a file in a state therefore ends in a checksum of its bytes.
//
// The checksum is taken before the rows are read. If the file is written in between, the next run finds another one.

const checksumSeparator = "+"

// checkedVersion is empty until the file's checksum is known.
func (f *input) checkedVersion() string {
	if f.checksum == 0 {
		return ""
	}
	return f.listedVersion() + checksumSeparator + strconv.FormatUint(f.checksum, 36)
}

// looksUnchanged returns the files of which only a checksum can tell whether they are as the state has them.
func (s *state) looksUnchanged(files []*input) []*input {
	return slices.DeleteFunc(slices.Clone(files), func(f *input) bool {
		return !f.needsChecksum || !strings.HasPrefix(s.Files[f.name].Version, f.listedVersion()+checksumSeparator)
	})
}

// takeChecksums reads the files that need a checksum, unless an earlier pass has given them one.
func (s *source) takeChecksums(ctx context.Context, files []*input) error {
	lacking := slices.DeleteFunc(slices.Clone(files), func(f *input) bool { return !f.needsChecksum || f.checksum != 0 })
	hashers, ctx := errgroup.WithContext(ctx)
	hashers.SetLimit(mostHashers)
	// The members of an archive and the sheets of a workbook have one key.
	for _, inputs := range groupBy(lacking, func(f *input) string { return f.Key }) {
		hashers.Go(func() error {
			checksum, err := s.checksumOf(ctx, inputs[0])
			for _, f := range inputs {
				f.checksum = checksum
			}
			return s.about(inputs[0], err)
		})
	}
	return hashers.Wait()
}

func (s *source) checksumOf(ctx context.Context, f *input) (uint64, error) {
	if known, found := s.checksums.Load(f.Key); found {
		return known.(uint64), nil
	}
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	body, err := s.open(ctx, f)
	if err != nil {
		return 0, err
	}
	defer body.Close()
	if _, err := io.Copy(io.Discard, &watched{ctx: ctx, r: body, alive: true}); err != nil {
		return 0, err
	}
	s.checksums.Store(f.Key, f.checksum)
	return f.checksum, nil
}

// takeStateChecksums is for files that are about to enter a state. If a column is
// hidden the state holds no checksum, against which its values could be tried.
func (r *reading) takeStateChecksums(ctx context.Context, files []*input) error {
	if r.req.Protection.Hides() {
		return nil
	}
	return r.takeChecksums(ctx, files)
}
