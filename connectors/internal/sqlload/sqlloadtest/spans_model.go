package sqlloadtest

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// A sourceRow is one of a table whose changes are logged. An empty value is NULL.
type sourceRow struct{ v, big string }

func (r sourceRow) line(id string) string {
	return id + "|" + cmp.Or(r.v, "NULL") + "|" + cmp.Or(r.big, "NULL")
}

func jsonOrNull(text string) string {
	if text == "" {
		return "null"
	}
	return `"` + text + `"`
}

// A sourceTable makes random changes, and remembers what a history of them must have.
type sourceTable struct {
	random *rand.Rand
	rows   map[string]sourceRow
	// latest has the current version of each key. A delete counts only if its key is still gone when its second ends.
	latest   map[string]sourceRow
	versions map[string][]string
}

// change makes one, and returns its records.
func (m *sourceTable) change(at int) []string {
	anyID := func() string { return []string{"1", "2", "3", "null"}[m.random.IntN(4)] }
	value := func() string { return []string{"", "a", "A", "a "}[m.random.IntN(4)] }
	id, newID := anyID(), anyID()
	old, exists := m.rows[id]
	_, isTaken := m.rows[newID]
	switch n := m.random.IntN(20); {
	case n == 0:
		clear(m.rows)
		return []string{truncatedAt(at)}
	case n < 5:
		delete(m.rows, id)
		return []string{deletedAt(at, id)}
	case n < 14 && exists && !isTaken:
		delete(m.rows, id)
		return []string{deletedAt(at, id) + moved, m.put(at, newID, sourceRow{value(), old.big}, moved)}
	case n < 14 && exists:
		return []string{m.put(at, id, sourceRow{value(), old.big}, unchanged)}
	}
	return []string{m.put(at, id, sourceRow{value(), value()}, "")}
}

// put gives a key its row, and returns the record. One with a meta leaves out the value of big.
func (m *sourceTable) put(at int, id string, r sourceRow, meta string) string {
	m.rows[id] = r
	if latest, isOpen := m.latest[id]; !isOpen || latest != r {
		m.latest[id] = r
		m.versions[id] = append(m.versions[id], r.line(idInSQL(id)))
	}
	if meta != "" {
		r.big = ""
	}
	return changedAt(at, fmt.Sprintf(`"id":%s,"v":%s,"big":%s`, id, jsonOrNull(r.v), jsonOrNull(r.big))) + meta
}

func idInSQL(id string) string {
	if id == "null" {
		return "NULL"
	}
	return id
}

func (m *sourceTable) lines() (lines []string) {
	for id, r := range m.rows {
		lines = append(lines, r.line(idInSQL(id)))
	}
	return lines
}

// checkRandomHistory loads a random log. The table must then have each version once and in order, and tell what any second held.
func checkRandomHistory(t *testing.T, db *DB, seed uint64) {
	const seconds = 20
	m := &sourceTable{random: rand.New(rand.NewPCG(2, seed)), rows: map[string]sourceRow{}, latest: map[string]sourceRow{}, versions: map[string][]string{}}
	s := logged("logged-history", "big:string")
	var input []string
	var states [][]string
	for at := range seconds {
		for range m.random.IntN(6) {
			input = append(input, s.rows(m.change(at)...))
		}
		if m.random.IntN(5) == 0 {
			input = append(input, s.state(at))
		}
		m.latest = maps.Clone(m.rows)
		states = append(states, m.lines())
	}
	db.with("batch_bytes", 1+m.random.IntN(2000)).write(catalog(s), append(input, s.complete())...)

	db.hasSoundSpans()
	for at, want := range states {
		require.ElementsMatch(t, want, db.Rows("SELECT id, v, big FROM t"+db.asOf(second(at).Add(time.Second/2))), "seed %d, second %d", seed, at)
	}
	require.Equal(t, slices.Concat(m.versions["null"], m.versions["1"], m.versions["2"], m.versions["3"]),
		db.Rows("SELECT id, v, big FROM t ORDER BY coalesce(id, 0), _lighter_valid_from"), "seed %d", seed)
}
