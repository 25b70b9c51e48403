package sqltext

import (
	"cmp"
	"slices"
	"strings"
)

// A ColumnChange is one of those that an ALTER TABLE makes all at once.
type ColumnChange struct {
	// From is empty for a column that is added, and To for one that is dropped.
	From, To string
	// Type is as it was written, up to case and layout. It is empty if the column is not declared anew.
	Type string
	// Charset is the character set that the declaration names, if it does.
	Charset string
	// IsOptional says that nothing happens if the column is there already, or is not there.
	IsOptional bool
	// HasValues says that the rows get something other than NULL in a new column.
	HasValues bool
	// FillsNulls says that the server puts a value in the place of NULL even in strict mode.
	FillsNulls bool
	// IsFirst and After, if one is set, say where it goes.
	IsFirst bool
	After   string
}

// tableOptions are the first words of the clauses that change no column.
var tableOptions = []string{
	"ALGORITHM", "LOCK", "FORCE", "ORDER", "DISABLE", "ENABLE", "WITH", "WITHOUT", "REMOVE", "PARTITION",
	"COMMENT", "AUTO_INCREMENT", "ENGINE", "ROW_FORMAT", "KEY_BLOCK_SIZE", "DEFAULT", "CHARACTER", "CHARSET", "COLLATE",
	"STATS_PERSISTENT", "STATS_AUTO_RECALC", "STATS_SAMPLE_PAGES", "COMPRESSION", "ENCRYPTION", "ENCRYPTED", "TABLESPACE",
	"PAGE_COMPRESSED", "PAGE_COMPRESSION_LEVEL", "MAX_ROWS", "MIN_ROWS", "AVG_ROW_LENGTH", "CHECKSUM", "PACK_KEYS",
}

// constraintWords follow ADD, DROP or RENAME where no column is meant.
var constraintWords = []string{"PRIMARY", "INDEX", "KEY", "UNIQUE", "FULLTEXT", "SPATIAL", "CONSTRAINT", "FOREIGN", "CHECK"}

// parseAlter reads what follows ALTER.
func parseAlter(ts tokens, database string) Statement {
	ts.skip("ONLINE")
	ignores := ts.skip("IGNORE") // MariaDB then drops the rows that do not fit
	if !ts.skip("TABLE") {
		return Statement{Kind: Keeps}
	}
	ts.skip("IF", "EXISTS")
	s := Statement{Kind: Alters, Tables: []Name{ts.name(database)}}
	if ts.skip("WAIT") {
		ts.next()
	}
	ts.skip("NOWAIT")
	s.Renames = renames(ts.list())
	if ignores || slices.ContainsFunc(ts.list(), changesRows) {
		s.Kind, s.What = Refills, mayChangeRows
	}
	for _, clause := range ts.list() {
		if keepsPartitions(clause) {
			break // what follows is a list of partitions
		}
		if !s.add(clause) {
			return s.asUnknown(ts, database)
		}
	}
	s.noteDefaults(ts.list())
	return s
}

const mayChangeRows = "ALTER TABLE may have changed its rows or their keys"

// changesRows reports whether a clause may give the rows other values or keys, or keep their later changes out of the log.
func changesRows(clause tokens) bool {
	engine := clause.from("ENGINE")
	engine.skip("=")
	setsEngine := clause.at(0).is(tableOptions...) && clause.has("ENGINE")
	leavesInnoDB := setsEngine && !strings.EqualFold(engine.at(0).text, "InnoDB")
	cascades := clause.from("REFERENCES").has("CASCADE", "SET")
	return leavesInnoDB || cascades || clause.has("PRIMARY") || clause.skip("CONVERT", "TO")
}

// asUnknown returns the statement for clauses of which one is no change of columns.
func (s Statement) asUnknown(clauses tokens, database string) Statement {
	s = Statement{Kind: Replaces, Tables: s.Tables, Renames: s.Renames, What: mayChangeRows}
	if clauses.has("RENAME", "EXCHANGE", "CONVERT") { // these name a second table
		s.Tables = append(s.Tables, clauses.names(database)...)
	}
	if clauses.has("PARTITION") {
		s.What = "a partition was dropped, emptied or exchanged"
	}
	switch {
	case clauses.at(0).is("DROP", "TRUNCATE", "EXCHANGE", "REORGANIZE") && clauses.at(1).is("PARTITION"): // no other clause can go with these
		s.Kind = Refills
	case !clauses.has(",") && clauses.skip("RENAME"):
		clauses.skipAny("TO", "AS", "=")
		s.Moves = []Move{{From: s.Tables[0], To: clauses.name(database)}}
	}
	return s
}

func renames(clauses []tokens) (renamed []ColumnChange) {
	for _, clause := range clauses {
		between := 0 // the words between the two names
		switch {
		case clause.skip("RENAME", "COLUMN"):
			between = 1
		case clause.skip("CHANGE"):
			clause.skip("COLUMN")
		default:
			continue
		}
		clause.skip("IF", "EXISTS")
		renamed = append(renamed, ColumnChange{From: clause.at(0).text, To: clause.at(1 + between).text})
	}
	return renamed
}

// noteDefaults finds the columns that are given a default by a clause of its own. In MariaDB that fills one which is added with it.
func (s *Statement) noteDefaults(clauses []tokens) {
	for _, clause := range clauses {
		if !clause.skip("ALTER") || !clause.has("DEFAULT") {
			continue
		}
		clause.skip("COLUMN")
		clause.skip("IF", "EXISTS")
		for i, change := range s.Changes {
			if change.From == "" && strings.EqualFold(change.To, clause.at(0).text) {
				s.Changes[i].HasValues = true
			}
		}
	}
}

// keepsPartitions reports whether a clause is about partitions, and loses no row. To reorganize a list may.
func keepsPartitions(clause tokens) bool {
	isOfRanges := slices.ContainsFunc(clause, func(t token) bool { return t.is("THAN") })
	keeps := clause.at(0).is("ADD", "ANALYZE", "CHECK", "OPTIMIZE", "REBUILD", "REPAIR", "COALESCE") || clause.at(0).is("REORGANIZE") && isOfRanges
	return keeps && clause.at(1).is("PARTITION")
}

// add takes one clause, and reports whether all that it does to the columns is known.
func (s *Statement) add(clause tokens) bool {
	switch {
	case clause.has("VERSIONING"):
		return false
	case clause.skip("CONVERT", "TO"):
		s.Charset, s.Converts = clause.charset(), true
		return s.Charset != "binary" // which changes the types
	case clause.at(0).is("ALTER"):
		return true
	case clause.at(0).is(tableOptions...):
		s.Charset = cmp.Or(clause.charset(), s.Charset)
		return true
	case clause.at(0).is("ADD", "DROP", "RENAME") && clause.at(1).is(constraintWords...):
		return true
	case clause.at(1).is("PARTITION"), clause.at(1).is("PERIOD") && clause.at(2).is("FOR"):
		return false
	}
	var change ColumnChange
	verb := clause.next()
	namesColumn := clause.skip("COLUMN")
	change.IsOptional = clause.skip("IF", "EXISTS") || clause.skip("IF", "NOT", "EXISTS")
	switch {
	case verb.is("ADD") && clause.at(0).is("("):
		isUnknown := func(item tokens) bool {
			return change.IsOptional || changesRows(append(tokens{verb}, item...)) || !s.add(append(tokens{verb}, item...))
		}
		return !slices.ContainsFunc(clause.group(), isUnknown)
	case verb.is("ADD"):
		change.To = clause.next().text
		change.declare(clause)
	case verb.is("DROP"):
		change.From = clause.next().text
	case verb.is("MODIFY"):
		change.From = clause.next().text
		change.To = change.From
		change.declare(clause)
	case verb.is("CHANGE"):
		change.From = clause.next().text
		change.To = clause.next().text
		change.declare(clause)
	case verb.is("RENAME") && namesColumn:
		change.From, change.To = clause.at(0).text, clause.at(2).text
	default:
		return false
	}
	s.Changes = append(s.Changes, change)
	return true
}

var quoting = strings.NewReplacer(`'`, `''`, `\`, `\\`)

// declare reads what follows a column's name.
func (c *ColumnChange) declare(ts tokens) {
	for _, t := range ts[:ts.index("NULL", "NOT", "DEFAULT", "COMMENT", "FIRST", "AFTER", "UNIQUE", "CHECK", "REFERENCES", "PARTITION")] {
		switch t.kind {
		case word:
			t.text = strings.ToLower(t.text)
		case text:
			t.text = "'" + quoting.Replace(t.text) + "'"
		default:
		}
		c.Type += t.text + " "
	}
	attributes := ts[:ts.index("REFERENCES")]
	implied := attributes.impliedCharset()
	attributes.next() // the type may be SET
	c.Charset = cmp.Or(implied, attributes.charset())
	c.IsFirst, c.After = ts.has("FIRST"), ts.from("AFTER").at(0).text
	hasDefault := ts.has("DEFAULT") && !ts.from("DEFAULT").at(0).is("NULL")
	mayBeNotNull := ts.at(0).is("TIMESTAMP") && !ts.has("NULL") // unless explicit_defaults_for_timestamp is set
	c.HasValues = hasDefault || mayBeNotNull || ts.has("NOT", "AS", "AUTO_INCREMENT", "SERIAL")
	c.FillsNulls = mayBeNotNull || ts.at(0).is("TIMESTAMP") && ts.has("NOT") || ts.has("AUTO_INCREMENT", "SERIAL")
}
