package file

import (
	"io"
	"slices"

	"github.com/lighterdata/lighter/connectors/file/internal/manifest"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// An encoder writes one stream in one format, first into a spool.
type encoder interface {
	// appendHeader starts a part.
	appendHeader(b []byte) []byte
	appendRow(b []byte, r *sdk.Record) ([]byte, error)
	// finish turns the spool into the part. spoolIsFinal says that it would only copy.
	finish(part io.Writer, spool io.Reader) error
	spoolIsFinal() bool
	// maxSize is the format's own limit on a spool.
	maxSize() int64
	columns() []protocol.Column
	// shape is that of a part which is finished now. widenTo makes it cover another.
	shape() manifest.Shape
	widenTo(manifest.Shape)
	// evolve takes the stream's new columns and types, in the middle of a part.
	evolve(t *sdk.Target)
}

// newEncoder takes the start of the paths of temporary files.
func newEncoder(cfg *DestinationConfig, t *sdk.Target, scratch string) encoder {
	g := grid{list: slices.Clone(t.Columns), declared: len(t.Columns), meta: metaColumn, added: map[string]int{}}
	for slices.ContainsFunc(t.Columns, func(c protocol.Column) bool { return c.Name == g.meta }) {
		g.meta += "_"
	}
	switch cfg.Format {
	case formatCSV, formatTSV:
		return &csvEncoder{grid: g, csv: cfg.csvEncoder()}
	case formatJSON:
		return &jsonArrayEncoder{jsonlEncoder: jsonlEncoder{g}}
	case formatParquet:
		return &parquetEncoder{grid: g, compression: cfg.Compression, scratch: scratch}
	}
	return &jsonlEncoder{g}
}
