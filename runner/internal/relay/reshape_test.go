package relay

import (
	"bufio"
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
	"github.com/lighterdata/lighter/protocol/row/rowtest"
	"github.com/lighterdata/lighter/runner/internal/plan"
)

var sentColumns = []string{"a", "b", "c", "d", "e"}

// drawStream gives each column any of the fates that select, hash and rename can.
func drawStream(t *rapid.T) *plan.Stream {
	s := &plan.Stream{Source: protocol.Stream{Name: "in"}, Dest: protocol.StreamID{Name: "out"}}
	for _, name := range sentColumns {
		column := plan.Column{Name: name, As: name}
		switch rapid.SampledFrom([]string{"kept", "renamed", "hashed", "left out", "undeclared"}).Draw(t, name) {
		case "renamed":
			column.As = name + "2"
		case "hashed":
			column.Hash, s.Restricted = true, true
		case "left out":
			s.Withheld, s.Restricted = append(s.Withheld, name), true
			continue
		case "undeclared":
			continue
		}
		s.Columns = append(s.Columns, column)
	}
	return s
}

func reshapeLine(t *rapid.T, r *reshaper, values []row.Value) string {
	line := row.NewObjectEncoder(sentColumns).Append(protocol.RecordPrefix(r.stream.ID()), values)
	scanner := protocol.Scanner{SplitData: true}
	require.NoError(t, scanner.Scan(bytes.TrimSpace(protocol.AppendRecordEnd(line, []byte("1"), nil))))
	var out bytes.Buffer
	w := bufio.NewWriter(&out)
	require.NoError(t, r.writeRecord(w, &scanner, nil))
	require.NoError(t, w.Flush())
	require.NoError(t, scanner.Scan(bytes.TrimSpace(out.Bytes())))
	return string(scanner.Stream) + string(scanner.Data)
}

func reshapeFrame(t *rapid.T, r *reshaper, values []row.Value) (reshaped string) {
	in := &row.Batch{Stream: r.stream.ID(), Columns: sentColumns}
	in.Add(values)
	var frame bytes.Buffer
	w := bufio.NewWriter(&frame)
	require.NoError(t, r.writeBatch(w, in))
	require.NoError(t, w.Flush())
	out, err := row.ReadFrame(frame.Bytes())
	require.NoError(t, err)
	require.NoError(t, out.Each(func(values []row.Value) error {
		reshaped += out.Stream.Name + string(row.NewObjectEncoder(out.Columns).Append(nil, values))
		return nil
	}))
	return reshaped
}

func TestSelectHashAndRenameGiveTheSameUnderBothCodecs(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		r := newReshaper(drawStream(t), []byte("a key"), func(string, ...any) {})
		for range 10 {
			values := rapid.SliceOfN(rapid.Custom(rowtest.Value), len(sentColumns), len(sentColumns)).Draw(t, "row")
			require.Equal(t, reshapeLine(t, r, values), reshapeFrame(t, r, values))
		}
	})
}
