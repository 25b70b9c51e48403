package table

import (
	"context"
	"strconv"

	"github.com/apache/iceberg-go"

	"github.com/lighterdata/lighter/connectors/iceberg/internal/rest"
)

// A direction is what a snapshot does with a file.
type direction int

const (
	added direction = iota
	removed
)

// A summaryFigure has the keys of one number in a snapshot's summary. Some readers answer count(*) from the totals.
type summaryFigure struct {
	change [2]string
	total  string
}

var (
	dataFiles       = summaryFigure{[2]string{"added-data-files", "deleted-data-files"}, "total-data-files"}
	records         = summaryFigure{[2]string{"added-records", "deleted-records"}, "total-records"}
	deleteFiles     = summaryFigure{[2]string{"added-delete-files", "removed-delete-files"}, "total-delete-files"}
	positionDeletes = summaryFigure{[2]string{"added-position-deletes", "removed-position-deletes"}, "total-position-deletes"}
	equalityDeletes = summaryFigure{[2]string{"added-equality-deletes", "removed-equality-deletes"}, "total-equality-deletes"}
	fileBytes       = summaryFigure{[2]string{"added-files-size", "removed-files-size"}, "total-files-size"}

	summaryFigures = []summaryFigure{dataFiles, records, deleteFiles, positionDeletes, equalityDeletes, fileBytes}
)

// A summary has the changes of one snapshot, by their keys.
type summary map[string]int64

func (s summary) count(d direction, f iceberg.DataFile) {
	files, rows := dataFiles, records
	switch f.ContentType() {
	case iceberg.EntryContentPosDeletes:
		files, rows = deleteFiles, positionDeletes
	case iceberg.EntryContentEqDeletes:
		files, rows = deleteFiles, equalityDeletes
	default:
	}
	s[files.change[d]]++
	s[rows.change[d]] += f.Count()
	s[fileBytes.change[d]] += f.FileSizeBytes()
}

// finish adds the operation, and each total that the parent has.
func (s summary) finish(parent *rest.Snapshot, edit *Edit) map[string]string {
	text := map[string]string{"operation": operationOf(edit)}
	for key, n := range s {
		text[key] = strconv.FormatInt(n, 10)
	}
	for _, m := range summaryFigures {
		total := s[m.change[added]]
		if parent != nil && !edit.Clear {
			before, err := strconv.ParseInt(parent.Summary[m.total], 10, 64)
			if err != nil {
				continue
			}
			total += before - s[m.change[removed]]
		}
		text[m.total] = strconv.FormatInt(total, 10)
	}
	return text
}

// total returns a figure of the current snapshot, or 0 if its summary lacks that.
func (t *Table) total(m summaryFigure) (n int64) {
	if s := t.Current(); s != nil {
		n, _ = strconv.ParseInt(s.Summary[m.total], 10, 64)
	}
	return n
}

// HasNoRows reports whether readers are known to see none. It reads files only if the summary leaves that open.
func (t *Table) HasNoRows(ctx context.Context) (bool, error) {
	if t.total(records) > t.total(positionDeletes) {
		return false, nil
	}
	rows, err := t.Count(ctx)
	return rows != nil && *rows == 0, err
}

// HasDataAfter reports whether the table is known to have a data file once the edit is committed.
func (t *Table) HasDataAfter(edit *Edit) bool {
	removed := int64(0)
	for _, f := range edit.removed {
		if f.content == iceberg.EntryContentData {
			removed++
		}
	}
	return len(edit.Data) > 0 || !edit.Clear && t.total(dataFiles) > removed
}

func operationOf(edit *Edit) string {
	switch {
	case edit.compacts:
		return "replace"
	case !edit.Clear && len(edit.removed)+len(edit.deletes) == 0:
		return "append"
	case len(edit.Data) == 0:
		return "delete"
	}
	return "overwrite"
}
