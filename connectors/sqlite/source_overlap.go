package sqlite

import (
	"context"
	"strings"

	"github.com/lighterdata/lighter/connectors/internal/localfile"
	"github.com/lighterdata/lighter/connectors/internal/sqlread"
	"github.com/lighterdata/lighter/protocol"
)

// Overlaps implements [sdk.Overlapper].
func (s *source) Overlaps(ctx context.Context, streams []protocol.ConfiguredStream, places []protocol.Place) ([]protocol.Overlap, error) {
	own, err := localfile.Identify(s.config.Path)
	if err != nil {
		return nil, err
	}
	here := sqlread.PlacesIn(places, func(system string) bool {
		other, isDatabase := localfile.ParseSystem(localfile.Database, system)
		return isDatabase && own.Same(other)
	}, foldTable)
	if len(here) == 0 {
		return nil, nil
	}

	byRootPage := map[int64]string{}
	var page int64
	var table string
	err = sqlread.ForEach(ctx, s.session.Conn, "SELECT rootpage, tbl_name FROM sqlite_schema WHERE rootpage > 0", nil, []any{&page, &table}, func() {
		byRootPage[page] = table
	})
	if err != nil {
		return nil, s.config.classify(err)
	}
	var overlaps []protocol.Overlap
	for i := range streams {
		stream := &streams[i]
		pages, err := s.rootPagesOpened(ctx, sqlread.Statement(stream, backquote(stream.Stream.Name)))
		if err != nil && protocol.AsFailure(err).Kind != protocol.ConfigError { // a statement that cannot be compiled fails its stream
			return nil, err
		}
		var tables []protocol.StreamID
		if !sqlread.HasSQL(stream) {
			tables = append(tables, foldTable(stream.Stream.ID()))
		}
		for _, page := range pages {
			tables = append(tables, foldTable(protocol.StreamID{Name: byRootPage[page]}))
		}
		overlaps = append(overlaps, here.ReadBy(stream.Stream.ID(), tables...)...)
	}
	return overlaps, nil
}

// rootPagesOpened returns the first page of each table and index that a statement's program opens.
func (s *source) rootPagesOpened(ctx context.Context, statement string) (pages []int64, err error) {
	if err := s.Prepare(ctx, statement); err != nil {
		return nil, err
	}
	var opcode string
	var page, database int64
	var unused any
	targets := []any{&unused, &opcode, &unused, &page, &database, &unused, &unused, &unused}
	err = sqlread.ForEach(ctx, s.session.Conn, "EXPLAIN "+statement, nil, targets, func() {
		if (opcode == "OpenRead" || opcode == "ReopenIdx") && database == 0 {
			pages = append(pages, page)
		}
	})
	return pages, s.config.classify(err)
}

// foldTable ignores the case of ASCII letters alone, as SQLite does. A file has no namespaces.
func foldTable(table protocol.StreamID) protocol.StreamID {
	return protocol.StreamID{Name: strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, table.Name)}
}
