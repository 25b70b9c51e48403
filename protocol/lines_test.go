package protocol_test

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

// chunked gives at most size bytes at a time.
type chunked struct {
	r    io.Reader
	size int
}

func (c chunked) Read(p []byte) (int, error) { return c.r.Read(p[:min(len(p), c.size)]) }

// checkLines holds a LineReader to [bytes.Lines].
func checkLines(t require.TestingT, input []byte, chunk, limit int) {
	r := protocol.NewLineReader(iotest.DataErrReader(chunked{bytes.NewReader(input), chunk}))
	r.Limit = limit
	for want := range bytes.Lines(input) {
		want = bytes.TrimSuffix(want, []byte("\n"))
		got, err := r.Next()
		if len(want) > limit {
			tooLong, ok := errors.AsType[*protocol.LineTooLongError](err)
			require.True(t, ok && bytes.HasPrefix(want, tooLong.Head), "%v", err)
			return
		}
		require.NoError(t, err)
		require.True(t, bytes.Equal(want, got), "a line of %d bytes came as %d", len(want), len(got))
	}
	_, err := r.Next()
	require.ErrorIs(t, err, io.EOF)
}

func TestLinesOfAnyLengthInAnyChunks(t *testing.T) {
	sizes := rapid.SampledFrom([]int{0, 1, 100, 100_000, 256<<10 - 1, 256 << 10, 256<<10 + 1, 600_000})
	testenv.Check(t, func(t *rapid.T) {
		var lines [][]byte
		for i, n := range rapid.SliceOfN(sizes, 0, 16).Draw(t, "sizes") {
			lines = append(lines, bytes.Repeat([]byte{'a' + byte(i)}, n))
		}
		limit := rapid.OneOf(rapid.Just(protocol.MaxLineSize), sizes).Draw(t, "limit")
		checkLines(t, bytes.Join(lines, []byte("\n")), rapid.IntRange(99, 2000).Draw(t, "chunk"), limit)
	})
}

func FuzzLineReader(f *testing.F) {
	f.Add([]byte("a\n\r\n\nlast"), uint8(0), uint8(4))
	f.Fuzz(func(t *testing.T, input []byte, chunk, limit uint8) { checkLines(t, input, int(chunk)+1, int(limit)) })
}

func TestAFailedReadGivesNoPartialLine(t *testing.T) {
	r := protocol.NewLineReader(io.MultiReader(strings.NewReader("whole\npart"), iotest.ErrReader(assert.AnError)))
	flushes := 0
	r.BeforeRead = func() error { flushes++; return nil }
	line, err := r.Next()
	require.NoError(t, err)
	assert.Equal(t, "whole", string(line))
	_, err = r.Next()
	assert.ErrorIs(t, err, assert.AnError)
	assert.Equal(t, 2, flushes)
}

func TestShrinkingLosesNoLine(t *testing.T) {
	long := strings.Repeat("x", 3<<20)
	lines := protocol.NewLineReader(strings.NewReader(long + "\nnext\n"))
	first, err := lines.Next()
	require.NoError(t, err)
	lines.Shrink()
	second, err := lines.Next()
	require.NoError(t, err)
	assert.Equal(t, []string{long, "next"}, []string{string(first), string(second)})
}
