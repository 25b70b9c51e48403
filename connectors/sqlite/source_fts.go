package sqlite

import (
	"context"
	"regexp"
	"strconv"
	"strings"

	"github.com/lighterdata/lighter/connectors/internal/sqlread"
)

// The built-in SQLite has FTS5, but not FTS3 or FTS4. A table of those is read from the ordinary table that holds its text.
var (
	fullTextModule = regexp.MustCompile(`(?is)^CREATE VIRTUAL TABLE .*?\bUSING\s+["'\x60\[]?fts([345])\b`)
	compressedText = regexp.MustCompile(`(?i)\buncompress\s*=`)
)

// fullTextVersion returns "3", "4" or "5" for a full-text table, and otherwise "".
func fullTextVersion(definition string) string {
	match := fullTextModule.FindStringSubmatch(definition)
	if match == nil {
		return ""
	}
	return match[1]
}

// isOldFullText reports whether a table is one of FTS3 or FTS4 whose text can be read.
func isOldFullText(definition string) bool {
	version := fullTextVersion(definition)
	return (version == "3" || version == "4") && !compressedText.MatchString(definition)
}

// isFullTextPart reports whether a table is one of those in which FTS3 or FTS4 keeps another.
func isFullTextPart(name string, definitions map[string]string) bool {
	for _, suffix := range []string{"_content", "_segments", "_segdir", "_docsize", "_stat"} {
		owner, found := strings.CutSuffix(name, suffix)
		if found && isOldFullText(definitions[owner]) {
			return true
		}
	}
	return false
}

// describeOldFullText gives t its docid and its columns of text, which are stored under names like c0title.
func (s *source) describeOldFullText(ctx context.Context, t *sqlread.Table) error {
	content := t.ID.Name + "_content"
	var list []string
	var stored string
	var place int
	err := sqlread.ForEach(ctx, s.session.Conn, "SELECT name, cid FROM pragma_table_info(?)", []any{content}, []any{&stored, &place}, func() {
		name, isText := strings.CutPrefix(stored, "c"+strconv.Itoa(place-1))
		c := declaredColumn(name, "INTEGER")
		if isText {
			c = declaredColumn(name, "TEXT")
		}
		c.Nullable, c.NotNull = place > 0, place == 0
		t.Columns = append(t.Columns, c)
		list = append(list, backquote(stored)+" AS "+c.SQL)
	})
	t.From, t.Key = "(SELECT "+strings.Join(list, ", ")+" FROM "+backquote(content)+") AS "+t.From, []string{"docid"}
	return err
}
