package sqlload

import (
	"fmt"
	"strings"
)

// This file merges the versions that came or are stored more than once, and so are not told apart
// by their key and cursor. An incoming row's twin is a stored row with the same values. A column
// that is NULL in all stored rows of the version may be new, so it is not compared.

// digested returns a query of the stored and the incoming rows of those versions. Each has its tally id,
// its serial if it is incoming, and the fingerprints of its compared values and of its whole row.
func (m versionMerge) digested() string {
	rows := fmt.Sprintf("SELECT v.%s, r.%s, %s FROM %s WHERE %s UNION ALL SELECT v.%[1]s, NULL, %[6]s FROM %[7]s WHERE %[5]s",
		tallyID, SerialColumn, m.values("r"), m.joined(m.incoming, "r"), repeatedAndStored, m.values("t"), m.joined(m.table, "t"))

	var all, compared []Expression
	var filled []string
	for i, c := range m.s.columns {
		if m.absent[c.Name] {
			continue
		}
		value := valueAlias(i)
		filled = append(filled, fmt.Sprintf("count(CASE WHEN %s IS NULL THEN %s END) OVER versions AS %[2]s_stored", SerialColumn, value))
		all = append(all, Expression{value, c.Type})
		compared = append(compared, Expression{fmt.Sprintf("CASE WHEN %s_stored > 0 THEN %[1]s END", value), c.Type})
	}
	counted := fmt.Sprintf("SELECT a.*, %s FROM (%s) AS a WINDOW versions AS (PARTITION BY %s)", strings.Join(filled, ", "), rows, tallyID)
	return fmt.Sprintf("SELECT %s, %s, %s AS compared, %s AS whole FROM (%s) AS b",
		tallyID, SerialColumn, m.tr.Fingerprint(compared), m.tr.Fingerprint(all), counted)
}

// twinID returns the tally id of the rows of one version that have one fingerprint.
func (m versionMerge) twinID(version, values string) string {
	return m.tr.Fingerprint([]Expression{{version, anyText}, {values, anyText}, {"'twin'", anyText}})
}

// tallyTwins returns the statement that adds a line to the tally for each incoming row which
// has values in the new columns, and is the only one that its twins could get them from.
func (m versionMerge) tallyTwins() string {
	return fmt.Sprintf(`INSERT INTO %s (%s) SELECT %s, max(%s), 0, 1 FROM (%s) AS c WHERE %[4]s IS NOT NULL
		GROUP BY %[6]s, compared HAVING count(*) = 1 AND max(whole) <> max(compared)`,
		m.tally, m.tr.List(Names(m.s.tally.Columns)), m.twinID(tallyID, "compared"), SerialColumn, m.digested(), tallyID)
}

// fillTwins returns the statement that fills the new columns of those rows' twins.
func (m versionMerge) fillTwins() string {
	var stored []Expression
	for _, c := range m.s.columns {
		if !m.absent[c.Name] {
			stored = append(stored, Expression{"t." + m.tr.Quote(c.Name), c.Type})
		}
	}
	return m.updateBy(m.twinID(m.id("t"), m.tr.Fingerprint(stored)), isTwin)
}

// insertSurplus returns the statement that adds the incoming rows beyond one for each twin.
// Rows that are NULL in the new columns too are the first to be paired.
func (m versionMerge) insertSurplus() string {
	ranked := fmt.Sprintf(`SELECT %s,
		count(CASE WHEN %[1]s IS NULL THEN 1 END) OVER (PARTITION BY %[2]s, compared) AS twins,
		row_number() OVER (PARTITION BY %[2]s, compared
			ORDER BY CASE WHEN %[1]s IS NULL THEN 2 WHEN whole = compared THEN 0 ELSE 1 END, %[1]s) AS place
		FROM (%[3]s) AS c`, SerialColumn, tallyID, m.digested())
	return m.insert(fmt.Sprintf("(%s) AS d JOIN %s AS r ON r.%s = d.%[3]s", ranked, m.incoming, SerialColumn), "d.place > d.twins")
}
