package sqltext

// A Kind is what a statement does to its tables.
type Kind uint8

// The kinds.
const (
	// Keeps leaves all rows and columns as they are.
	Keeps Kind = iota
	Truncates
	// Alters makes the statement's Changes, and leaves the rows.
	Alters
	// Refills makes the statement's Changes too, and may leave any rows in the tables.
	Refills
	// Replaces may leave any rows under the tables' names, or no table.
	Replaces
	// DropsDatabase has one name, with no table.
	DropsDatabase
	// AltersDatabase may change the default character set of a database. Its names have no table.
	AltersDatabase
	// Writes changes rows of the tables, and of any that a view, trigger or function leads to.
	Writes
)

// A Statement is what matters of one.
type Statement struct {
	Kind Kind
	// Tables are those that it may do that to. Where the statement is not read in full, some may be no tables.
	Tables  []Name
	Changes []ColumnChange
	// Renames has the columns that an ALTER renames, also if its Kind is Replaces.
	Renames []ColumnChange
	// Charset is the default character set that an ALTER gives the table, if it does.
	Charset string
	// Converts says that all its text gets that character set.
	Converts bool
	// Creates is set for a CREATE TABLE.
	Creates *Creation
	// Moves are set, in their order, for a statement that only renames or drops tables.
	Moves []Move
	// What describes a statement that Refills or Replaces.
	What string
}

var writeVerbs = []string{"INSERT", "REPLACE", "UPDATE", "DELETE", "LOAD", "WITH", "SELECT", "DO", "CALL"}

// Parse reads a statement that was run with a default database.
func (d Dialect) Parse(sql, database string) Statement {
	ts := d.split(sql)
	if ts.skip("SET", "STATEMENT") {
		ts = ts.from("FOR")
	}
	if ts.at(0).is("ANALYZE") && !ts.has("TABLE", "TABLES") { // MariaDB runs the statement that it explains
		ts = ts[ts.index(writeVerbs...):]
	}
	if ts.at(0).is(writeVerbs...) {
		return parseWrite(ts, database)
	}
	replaces := func(what string) Statement { return Statement{Kind: Replaces, Tables: ts.names(database), What: what} }
	moves := func(what string) Statement {
		s := replaces(what)
		s.Moves = parseMoves(ts, database)
		return s
	}
	switch {
	case ts.skip("TRUNCATE"):
		ts.skip("TABLE")
		return Statement{Kind: Truncates, Tables: []Name{ts.name(database)}}
	case ts.skip("DROP", "TABLE"), ts.skip("DROP", "TABLES"):
		return moves("it was dropped")
	case ts.skip("RENAME", "TABLE"), ts.skip("RENAME", "TABLES"):
		return moves("it was renamed, or another table took its name")
	case ts.skip("CREATE", "OR", "REPLACE", "TABLE"):
		created := parseCreation(ts, database)
		return Statement{Kind: Replaces, Tables: []Name{created.Name}, Creates: created, What: "it was dropped and created again"}
	case ts.skip("CREATE", "TABLE"):
		created := parseCreation(ts, database)
		return Statement{Kind: Keeps, Tables: []Name{created.Name}, Creates: created}
	case ts.skip("DROP", "DATABASE"), ts.skip("DROP", "SCHEMA"), ts.skip("CREATE", "OR", "REPLACE", "DATABASE"), ts.skip("CREATE", "OR", "REPLACE", "SCHEMA"):
		ts.skip("IF", "EXISTS")
		return Statement{Kind: DropsDatabase, Tables: []Name{{Database: ts.next().text}}}
	case ts.skip("ALTER", "DATABASE"), ts.skip("ALTER", "SCHEMA"):
		return Statement{Kind: AltersDatabase, Tables: []Name{{Database: database}, {Database: ts.next().text}}} // its name is optional
	case ts.skip("ALTER"):
		return parseAlter(ts, database)
	case len(ts) == 0, ts.at(0).is("CREATE", "DROP", "RENAME", "GRANT", "REVOKE", "SET", "FLUSH", "ANALYZE", "OPTIMIZE", "REPAIR", "INSTALL", "UNINSTALL"):
		return Statement{Kind: Keeps, Tables: ts.names(database)}
	}
	return replaces("a statement that is not known named it")
}

func parseWrite(ts tokens, database string) Statement {
	s := Statement{Kind: Writes}
	if ts.skip("WITH") {
		ts = ts[ts.index("UPDATE", "DELETE"):]
	}
	switch {
	case ts.skip("INSERT"), ts.skip("REPLACE"):
		ts.skipAny("LOW_PRIORITY", "HIGH_PRIORITY", "DELAYED", "IGNORE", "INTO")
		s.Tables = []Name{ts.name(database)}
	case ts.skip("LOAD"):
		ts = ts.from("TABLE")
		s.Tables = []Name{ts.name(database)}
	case ts.skip("UPDATE"):
		ts.skipAny("LOW_PRIORITY", "IGNORE")
		s.Tables = ts[:ts.index("SET")].names(database)
	case ts.skip("DELETE"):
		ts = ts.from("FROM")
		s.Tables = ts[:ts.index("WHERE", "ORDER", "LIMIT")].names(database)
	}
	return s
}
