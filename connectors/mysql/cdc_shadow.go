package mysql

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/connectors/mysql/binlog"
	"github.com/lighterdata/lighter/connectors/mysql/sqltext"
)

// An online schema change creates a shadow table, alters it, fills it, and gives it the name of the table. To read the rows
// that follow, a state has the shapes of the tables that may do so. The shadow may be older than the last run.

// maxShadows is how many a state has at most.
const maxShadows = 8

// A shadow is a table that may take the name of a captured one.
type shadow struct {
	Database string `json:"database"`
	Table    string `json:"table"`
	shape
}

func (s shadow) name() binlog.Name { return binlog.Name{Database: s.Database, Table: s.Table} }

// needsShadows reports whether it matters what the columns of the table's successor are, or were called.
func (t *captured) needsShadows() bool {
	return t.Request.Versions || len(t.Request.Protection.Names) > 0
}

// isNamesake reports whether another table's name contains this one's, as with gh-ost and pt-online-schema-change.
func (t *captured) isNamesake(other string) bool {
	return strings.Contains(strings.ToLower(other), strings.ToLower(t.ID.Name))
}

// resembles reports whether another table has at least half of this one's columns, as they were or as they are.
func (t *captured) resembles(other []loggedColumn) bool {
	hasHalfOf := func(own []loggedColumn) bool {
		lacking := slices.DeleteFunc(slices.Clone(own), func(c loggedColumn) bool { return findColumn(other, c.Name) >= 0 })
		return 2*len(lacking) <= len(own)
	}
	return hasHalfOf(t.state.Columns) || hasHalfOf(t.presentColumns())
}

// A succession works out what one statement does to a table's name and to its shadows.
type succession struct {
	*captured
	fold func(sqltext.Name) binlog.Name
	name binlog.Name
	// holder is the shape of the table that has the name, or nil if that is unknown.
	holder *shape
	// isTaken says that the statement has given the name to a table.
	isTaken bool
}

// followShadows takes any statement, and returns the shape of the table to which it gives this one's name, if that is known.
func (a *audience) followShadows(t *captured, statement sqltext.Statement) *shape {
	if !t.needsShadows() {
		t.state.Shadows, t.state.DatabaseCharset = nil, ""
		return nil
	}
	s := succession{captured: t, fold: a.fold, name: a.nameOf(t.ID.Namespace, t.ID.Name)}
	if t.knowsColumns() {
		s.holder = &t.state.shape
	}
	s.follow(statement)
	if !s.isTaken {
		return nil
	}
	return s.holder
}

func (s *succession) follow(statement sqltext.Statement) {
	switch {
	case statement.Creates != nil:
		s.create(statement.Creates)
	case statement.Moves != nil:
		for _, move := range statement.Moves {
			moved := s.remove(s.fold(move.From))
			s.put(s.fold(move.To), moved)
		}
	case statement.Kind == sqltext.Alters, statement.Kind == sqltext.Refills:
		name := s.fold(statement.Tables[0])
		altered := s.find(name)
		if name != s.name && altered != nil && !altered.alter(statement, s.protects) {
			s.remove(name)
		}
	case statement.Kind == sqltext.Replaces:
		for _, name := range statement.Tables {
			s.put(s.fold(name), nil)
		}
	case statement.Kind == sqltext.DropsDatabase:
		dropped := s.fold(statement.Tables[0]).Database
		s.state.Shadows = slices.DeleteFunc(s.state.Shadows, func(other shadow) bool { return other.Database == dropped })
		if dropped == s.name.Database {
			s.state.NameIsFree, s.state.DatabaseCharset = true, ""
		}
	case statement.Kind == sqltext.AltersDatabase:
		if slices.ContainsFunc(statement.Tables, func(name sqltext.Name) bool { return s.fold(name).Database == s.name.Database }) {
			s.state.DatabaseCharset = ""
		}
	}
}

func (s *succession) create(creation *sqltext.Creation) {
	name := s.fold(creation.Name)
	if creation.IsOptional && (name != s.name || !s.state.NameIsFree) { // it is logged even if it does nothing
		return
	}
	if creation.Columns == nil {
		s.put(name, s.find(s.fold(creation.Like)))
		return
	}
	created := &shape{Charset: creation.Charset}
	if name.Database == s.name.Database {
		created.Charset = cmp.Or(creation.Charset, s.state.DatabaseCharset)
	}
	created.alter(sqltext.Statement{Changes: creation.Columns}, s.protects)
	s.identify(created.Columns)
	s.put(name, created)
}

// find returns nil if the table's shape is not known.
func (s *succession) find(name binlog.Name) *shape {
	if name == s.name {
		return s.holder
	}
	i := slices.IndexFunc(s.state.Shadows, func(other shadow) bool { return other.name() == name })
	if i < 0 {
		return nil
	}
	return &s.state.Shadows[i].shape
}

// remove frees a name, and returns what [succession.find] did.
func (s *succession) remove(name binlog.Name) *shape {
	removed := s.find(name)
	if removed != nil {
		removed = removed.clone()
	}
	s.state.Shadows = slices.DeleteFunc(s.state.Shadows, func(other shadow) bool { return other.name() == name })
	if name == s.name {
		s.holder, s.state.NameIsFree = nil, true
	}
	return removed
}

// put gives a name to a table, whose shape is nil if it is not known.
func (s *succession) put(name binlog.Name, table *shape) {
	if table != nil {
		table = table.clone()
	}
	s.remove(name)
	switch {
	case name == s.name:
		s.holder, s.isTaken, s.state.NameIsFree = table, true, false
	case name.Table != "" && table != nil && (s.isNamesake(name.Table) || s.resembles(table.Columns)):
		s.addShadow(shadow{name.Database, name.Table, *table})
	}
}

// addShadow makes room by forgetting the oldest, or first one that is no likely successor.
func (t *captured) addShadow(s shadow) {
	if len(t.state.Shadows) >= maxShadows {
		isUnlikely := func(other shadow) bool { return !t.isNamesake(other.Table) || !t.resembles(other.Columns) }
		i := max(slices.IndexFunc(t.state.Shadows, isUnlikely), 0)
		t.state.Shadows = slices.Delete(t.state.Shadows, i, i+1)
	}
	t.state.Shadows = append(t.state.Shadows, s)
}

// renameSent keeps each shadow's SentAs in step with the table's. It is for when all selected columns have been sent under their names.
func (t *captured) renameSent() {
	sentAs := map[string]string{}
	for _, c := range t.state.Columns {
		if c.SentAs != "" && t.IsSelected(t.PlaceOf(c.Name)) {
			sentAs[c.SentAs] = c.Name
		}
	}
	for _, s := range t.state.Shadows {
		for i, c := range s.Columns {
			s.Columns[i].SentAs = sentAs[c.SentAs]
		}
	}
}

// identify takes each of another table's columns for this one's of the same name, unless a rename shows otherwise.
func (t *captured) identify(columns []loggedColumn) {
	for i, c := range columns {
		known := findColumn(t.state.Columns, c.Name)
		if known < 0 || c.FormerName != "" {
			continue
		}
		own := t.state.Columns[known]
		isOwn := func(other loggedColumn) bool { return own.FormerName != "" && other.FormerName == own.FormerName }
		if !slices.ContainsFunc(columns, isOwn) {
			columns[i].SentAs, columns[i].FormerName = cmp.Or(c.SentAs, own.SentAs), own.FormerName
		}
	}
}

// adopt gives the table the shape of one that has taken its name. A history then reads on.
func (t *captured) adopt(successor *shape) {
	t.identify(successor.Columns)
	t.lose("another table took its name")
	t.state.shape, t.state.ReadsOn, t.layout = *successor, true, nil
}

// findShadows gives a table that is new to the log those that the catalog has.
func (c *capture) findShadows(ctx context.Context, t *captured) error {
	var found []*relation
	for _, other := range c.offered {
		isNewer := other.ID != t.ID && other.createdAt >= t.createdAt
		if isNewer && other.obstacle == "" && t.resembles(other.presentColumns()) {
			found = append(found, other)
		}
	}
	slices.SortFunc(found, func(a, b *relation) int {
		return cmp.Or(cmp.Compare(a.createdAt, b.createdAt), cmp.Compare(a.From, b.From))
	})
	isNamesake := func(other *relation) bool { return t.isNamesake(other.ID.Name) }
	namesakes := slices.DeleteFunc(slices.Clone(found), func(other *relation) bool { return !isNamesake(other) })
	found = append(slices.DeleteFunc(found, isNamesake), namesakes...) // the last ones are kept
	t.state.Shadows = nil
	for _, other := range found[max(len(found)-maxShadows, 0):] {
		now, err := c.define(ctx, other.ID.Namespace, other.ID.Name)
		if err != nil {
			return err
		}
		if now.sql == other.sql { // or else it may have been altered before the position
			name := c.settings.nameOf(other.ID.Namespace, other.ID.Name)
			t.addShadow(shadow{name.Database, name.Table, shape{other.presentColumns(), other.Charset}})
		}
	}
	return nil
}

// learnShadows adds to a state what the log does not show of the tables that may take this one's name.
func (c *capture) learnShadows(ctx context.Context, t *captured, isNew bool) error {
	if !t.needsShadows() {
		return nil
	}
	if isNew {
		if err := c.findShadows(ctx, t); err != nil {
			return err
		}
	}
	if t.state.DatabaseCharset != "" {
		return nil
	}
	const query = "SELECT coalesce(max(default_character_set_name), '') FROM information_schema.schemata WHERE schema_name = ?"
	return c.session.QueryRowContext(ctx, query, t.ID.Namespace).Scan(&t.state.DatabaseCharset)
}
