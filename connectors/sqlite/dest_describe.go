package sqlite

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/connectors/internal/sqlload"
	"github.com/lighterdata/lighter/protocol"
)

var (
	destQuoted      = regexp.MustCompile(`"[^"]*"`)
	destConstraints = regexp.MustCompile(`(?i)\b(CHECK|REFERENCES|COLLATE|DEFAULT|NOT\s+NULL|UNIQUE|AS|WITHOUT|STRICT|AUTOINCREMENT|VIRTUAL)\b`)
	destCollate     = regexp.MustCompile(`(?i)\bCOLLATE\b`)
	destNoRowID     = regexp.MustCompile(`(?i)\bWITHOUT\s+ROWID\b`)
)

// destHasConstraints reports whether CREATE TABLE says more than columns, types and a primary key.
func destHasConstraints(sql string) bool {
	return destConstraints.MatchString(destQuoted.ReplaceAllString(sql, ""))
}

func (d *destDialect) Describe(ctx context.Context, names []sqlload.Name) (map[sqlload.Name]*sqlload.Table, error) {
	wanted, lower := map[string][]sqlload.Name{}, protocol.List[string]{}
	for _, n := range names {
		folded := destFold(n.Table)
		wanted[folded], lower = append(wanted[folded], n), append(lower, folded)
	}
	list, err := protocol.Marshal(lower)
	if err != nil {
		return nil, err
	}
	// Triggers and the indexes with ids come last, when their tables are known.
	objects, err := d.Query(ctx, `SELECT iif(name GLOB ?2, 'id', type) AS kind, iif(type = 'trigger' OR name GLOB ?2, tbl_name, name) AS object, sql
		FROM sqlite_schema WHERE object COLLATE NOCASE IN (SELECT value FROM json_each(?1)) ORDER BY kind IN ('trigger', 'id')`, string(list), destIDPrefix+"*")
	tables := map[sqlload.Name]*sqlload.Table{}
	for _, object := range objects {
		for _, name := range wanted[destFold(object[1])] {
			t := &sqlload.Table{Name: name, Customized: destHasConstraints(object[2])}
			switch {
			case object[0] == "trigger":
				t = tables[name]
				t.Customized = true
			case object[0] == "id":
				t = tables[name]
				if match := destStampPattern.FindStringSubmatch(object[2]); match != nil {
					t.Stamp = match[1]
				}
			case object[0] != "table":
				t.Unusable = "is not a table"
			case destNoRowID.MatchString(destQuoted.ReplaceAllString(object[2], "")):
				t.Unusable = "is a WITHOUT ROWID table"
			default:
				if err := d.describe(ctx, t); err != nil {
					return nil, err
				}
				if destCollate.MatchString(object[2]) {
					d.noteFolding(ctx, t)
				}
			}
			tables[name] = t
		}
	}
	return tables, err
}

// destFold lowers the case of ASCII letters, the only ones that SQLite folds.
func destFold(name string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, name)
}

// noteFolding finds the columns whose collation takes different texts for the same.
// No pragma gives a column's collation, but a UNION uses that of its first query.
// The query fails for an application's own collation, and so would an upsert by that column.
func (d *destDialect) noteFolding(ctx context.Context, t *sqlload.Table) {
	for i, c := range t.Columns {
		distinct, err := d.Query(ctx, "SELECT "+destTraits.Quote(c.Name)+" FROM "+destTraits.Ref(t.Name)+
			" WHERE 0 UNION SELECT 'a' UNION SELECT 'A' UNION SELECT 'a '")
		t.Columns[i].Folds = err == nil && len(distinct) < 3
	}
}

func (d *destDialect) describe(ctx context.Context, t *sqlload.Table) error {
	rows, err := d.Query(ctx, `
		SELECT 'column', name, type, cid FROM pragma_table_info(?1)
		UNION ALL SELECT 'primary', name, '', pk FROM pragma_table_info(?1) WHERE pk > 0
		UNION ALL SELECT CASE WHEN l.partial OR i.name IS NULL THEN 'odd' WHEN l."unique" THEN 'unique' ELSE 'index' END, i.name, l.name, i.seqno
			FROM pragma_index_list(?1) AS l, pragma_index_info(l.name) AS i WHERE l.origin <> 'pk'
		ORDER BY 4`, t.Table)
	var odd []string
	for _, row := range rows {
		switch what, column, detail := row[0], row[1], row[2]; what {
		case "column":
			t.Columns = append(t.Columns, sqlload.Column{
				Name: column, SQL: detail, Type: destParseType(detail), Unmanaged: detail == "", Successor: destSuccessor(detail),
			})
		case "primary":
			t.AddKeyPart("primary", sqlload.KeyPrimary, column)
		case "unique":
			t.AddKeyPart(detail, sqlload.KeyUnique, column)
		default:
			if id, found := strings.CutPrefix(detail, destIDPrefix); found {
				t.ID = id
				continue
			}
			t.AddKeyPart(detail, sqlload.KeyIndex, column)
			if what == "odd" {
				odd = append(odd, detail)
			}
		}
	}
	for i, k := range t.Keys {
		if slices.Contains(odd, k.Name) {
			t.Keys[i].Columns = nil
		}
	}
	return err
}
