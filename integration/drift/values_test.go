package drift

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A kind is a column's type.
type kind string

const (
	integer     kind = "integer"
	bigInteger  kind = "bigint"
	decimal     kind = "decimal"
	text        kind = "text"
	date        kind = "date"
	timestamp   kind = "timestamp"
	timestampTZ kind = "timestamptz"
)

func (k kind) isNumber() bool { return k == integer || k == bigInteger || k == decimal }
func (k kind) isTime() bool   { return k == date || k == timestamp || k == timestampTZ }

// The ids of the columns that every source starts with, which are also their first names.
const (
	serialColumn = "id"
	// codeColumn is unique too, and can take over as the key.
	codeColumn = "code"
	// versionColumn gets a new number at each write, so that a version can be recognised anywhere. No event changes this column.
	versionColumn = "version"
	timeColumn    = "changed_at"
	// statusColumn is what "where" tests.
	statusColumn = "status"
	// emailColumn is what "select", "hash" and "rename" apply to.
	emailColumn  = "email"
	amountColumn = "amount"
)

// A column keeps its id when it is renamed.
type column struct {
	id, name string
	kind     kind
	// since is the number at which it got its name or its type. Versions below that were written without it.
	since int
}

func firstColumns(timeKind kind) []column {
	newColumn := func(id string, k kind) column { return column{id: id, name: id, kind: k} }
	return []column{
		newColumn(serialColumn, integer), newColumn(codeColumn, text), newColumn(versionColumn, integer), newColumn(timeColumn, timeKind),
		newColumn(statusColumn, text), newColumn(emailColumn, text), newColumn(amountColumn, decimal),
	}
}

func findColumn(columns []column, id string) (column, bool) {
	i := slices.IndexFunc(columns, func(c column) bool { return c.id == id })
	if i < 0 {
		return column{}, false
	}
	return columns[i], true
}

// A cell is a value as text. No value is the empty string, so the zero cell is NULL.
type cell struct {
	text string
	// spelling is the SQL that writes it, if that is unusual.
	spelling string
	// mayNotFit says that a destination may flag it and store NULL.
	mayNotFit bool
}

const timeLayout = "2006-01-02 15:04:05.000"

func numberCell(n int) cell { return cell{text: strconv.Itoa(n)} }

func timeCell(t time.Time, k kind) cell {
	if k == date {
		return cell{text: t.Format(time.DateOnly)}
	}
	return cell{text: t.Format(timeLayout)}
}

// sampleCell returns a value of a kind that differs with the number.
func sampleCell(k kind, n int) cell {
	switch k {
	case decimal:
		return cell{text: fmt.Sprintf("%d.%d", n, 25+n%2*50)}
	case text:
		return cell{text: fmt.Sprint("t", n)}
	}
	return numberCell(n)
}

// A row is one version of a row of the source. It is never changed in place.
type row struct {
	version int
	// origin is the version that inserted the row.
	origin int
	// rewrites counts the statements that changed its values with no write, such as ALTER TABLE.
	rewrites int
	// cells are by their column's id.
	cells map[string]cell
}

// newRow returns a row with a value in each column but that of the time.
func newRow(columns []column, id, version int) row {
	r := row{version: version, origin: version, cells: map[string]cell{}}
	for _, c := range columns {
		if !c.kind.isTime() {
			r.cells[c.id] = sampleCell(c.kind, version)
		}
	}
	r.cells[serialColumn] = numberCell(id)
	r.cells[codeColumn] = cell{text: fmt.Sprint("k", version)}
	r.cells[statusColumn] = cell{text: statuses[id%len(statuses)]}
	r.cells[emailColumn] = cell{text: fmt.Sprintf("u%d@example.com", version)}
	return r
}

var statuses = []string{"draft", "open", "done"}

func (r row) with(column string, value cell) row {
	r.cells = maps.Clone(r.cells)
	r.cells[column] = value
	return r
}

// revised returns the row's next version.
func (r row) revised(version int) row {
	r.version, r.rewrites = version, 0
	return r.with(versionColumn, numberCell(version)).with(emailColumn, cell{text: fmt.Sprintf("u%d@example.com", version)})
}

// A record is a row that was read from a real system: its values as text, by the column's name, with "" for NULL.
type record map[string]string

func (r record) version() int {
	version, _ := strconv.Atoi(canonical(r[versionColumn], integer)) // a captured delete has none
	return version
}

func (r record) isDeleted() bool { return r["_ab_cdc_deleted_at"] != "" }

func (r record) String() string {
	var pairs []string
	for _, name := range sortedKeys(r) {
		if r[name] != "" {
			pairs = append(pairs, name+"="+r[name])
		}
	}
	return "{" + strings.Join(pairs, " ") + "}"
}

// canonical returns one spelling for the ways in which systems print a value of a kind.
func canonical(value string, k kind) string {
	var unquoted string
	if strings.HasPrefix(value, `"`) && json.Unmarshal([]byte(value), &unquoted) == nil { // from a JSON column
		value = unquoted
	}
	number, isNumber := new(big.Rat).SetString(value)
	moment, isTime := parseTime(value)
	switch {
	case k.isNumber() && isNumber && number.IsInt():
		return number.RatString()
	case k.isNumber() && isNumber:
		return strings.TrimRight(number.FloatString(30), "0")
	case k.isTime() && isTime:
		return moment.UTC().Format(timeLayout)
	}
	return value
}

func parseTime(value string) (time.Time, bool) {
	for _, layout := range []string{time.DateTime, time.DateTime + "Z07:00", time.DateTime + "Z07", time.DateOnly} {
		moment, err := time.Parse(layout, strings.Replace(value, "T", " ", 1))
		if err == nil {
			return moment, true
		}
	}
	return time.Time{}, false
}
