package sqlite

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"

	"modernc.org/sqlite"

	"github.com/lighterdata/lighter/connectors/internal/sqlread"
	"github.com/lighterdata/lighter/protocol"
)

// standIns take the place of an application's own collations, without which SQLite will not
// open some tables. They cannot give the application's order, so a read that uses one fails.
type standIns struct {
	names []string
	uses  atomic.Int64
}

// ownCollations returns those that the schema names and SQLite lacks.
func ownCollations(ctx context.Context, s *session) (names []string, err error) {
	var statement string
	err = sqlread.ForEach(ctx, s.Conn, "SELECT sql FROM sqlite_schema WHERE sql LIKE '%collate%'", nil, []any{&statement}, func() {
		tokens := sqlToken.FindAllString(statement, -1)
		for i, token := range tokens[1:] {
			if !strings.EqualFold(tokens[i], "COLLATE") {
				continue
			}
			name := destFold(unquoteName(token))
			if !slices.Contains([]string{"binary", "nocase", "rtrim"}, name) && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	})
	return names, err
}

// driver returns one whose connections have the stand-ins.
func (s *standIns) driver() (*sqlite.Driver, error) {
	d := &sqlite.Driver{}
	var err error
	for _, name := range s.names {
		err = errors.Join(err, d.RegisterCollationUtf8(name, func(a, b string) int {
			s.uses.Add(1)
			return strings.Compare(a, b)
		}))
	}
	return d, err
}

// checkUnused fails if a stand-in has been used since it was last called.
func (s *standIns) checkUnused() error {
	if s.uses.Swap(0) == 0 {
		return nil
	}
	return protocol.Configf("the SQL compares text by a collation that only the database's own application has (%s)", strings.Join(s.names, ", ")).
		WithHint("add COLLATE BINARY or COLLATE NOCASE to the comparison, or read the table itself and not a view of it")
}

// compareByBytes keeps reads from sorting or comparing the columns by a stand-in, and reports whether any has one.
// No pragma gives a column's collation, but a UNION uses that of its first query.
func (s *source) compareByBytes(ctx context.Context, from string, columns []sqlread.Column) (found bool, err error) {
	if len(s.standIns.names) == 0 {
		return false, nil
	}
	for i, c := range columns {
		if _, err := s.session.ExecContext(ctx, "SELECT "+c.SQL+" FROM "+from+" WHERE 0 UNION SELECT 'a' UNION SELECT 'b'"); err != nil {
			return false, err
		}
		if s.standIns.checkUnused() != nil {
			found = true
			columns[i].SQL = "(" + c.SQL + " COLLATE BINARY)"
			columns[i].Compare = func(operator, typed string) string { return c.Compare("COLLATE BINARY "+operator, typed) }
		}
	}
	return found, nil
}
