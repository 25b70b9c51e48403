package file

import (
	"context"
	"io"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/connectors/file/internal/jsonfile"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/internal/suggest"
	"github.com/lighterdata/lighter/protocol"
)

// wholeObjects is the value of "records" which says that a file's own objects are the records.
const wholeObjects = "."

// recordsPath returns the path to the list of records in a JSON file, or "" if its objects are the records.
func (s *source) recordsPath(ctx context.Context, f *input) (string, error) {
	switch {
	case f.origin != "", s.cfg.Records == wholeObjects:
		return "", nil
	case s.cfg.Records != "", !f.mayBeDocument:
		return s.cfg.Records, nil
	case f.found != nil:
		return f.found.Path, nil
	}
	var found jsonfile.Finding
	err := s.withText(ctx, f, func(text io.Reader) (err error) {
		found, err = jsonfile.FindRecords(text, f.mayEndInsideRow())
		return err
	})
	if err != nil {
		return "", err
	}
	f.found = &found
	return found.Path, nil
}

// withJSON calls use with the text of a JSON file, and the path to its records.
func (s *source) withJSON(ctx context.Context, f *input, use func(text io.Reader, path string) error) error {
	path, err := s.recordsPath(ctx, f)
	if err != nil {
		return err
	}
	return s.withText(ctx, f, func(text io.Reader) error { return use(text, path) })
}

// checkRecords fails if a list that gives the rows of one file is a column in another, or in the rows that have been loaded.
func (s *source) checkRecords(ctx context.Context, set *fileSet, known state) error {
	if s.cfg.Records != "" {
		return nil
	}
	set.records = known.Records
	if i := slices.IndexFunc(set.files, (*input).hasFoundList); i >= 0 {
		set.records = set.files[i].found.Path
	}
	field, _, _ := strings.Cut(set.records, ".")
	isColumn := known.Records == "" && slices.ContainsFunc(known.Columns, func(c stateColumn) bool { return c.Name == field })
	for _, f := range set.files {
		if f.found != nil && !f.hasFoundList() && f.layout != nil {
			isColumn = isColumn || slices.ContainsFunc(f.layout.columns, func(c protocol.Column) bool { return c.Name == field })
		}
	}
	if set.records != "" && isColumn {
		return protocol.CodeAmbiguousFile.Refusef("stream %q has files whose records seem to be the list %q, and rows in which that is a column", set.id, set.records).
			WithHint(`set "records" to "." for a row for each file; or to %q for a row for each element, and reload the stream if it has run`, set.records)
	}
	s.warnOfRecords(ctx, set)
	return nil
}

func (f *input) hasFoundList() bool { return f.found != nil && f.found.Path != "" }

// warnOfRecords speaks of the first file that could also be read in another way.
func (s *source) warnOfRecords(ctx context.Context, set *fileSet) {
	for _, f := range set.files {
		switch found := f.found; {
		case found == nil:
		case found.Inner != "":
			sdk.Warnf(ctx, `%s is read as one record, since it has an id; set "records" to %q for a row for each element of that list, or to "." to keep it so`, s.urlOf(f), found.Inner)
			return
		case found.Path == "features" && slices.Contains(found.Beside, "type"): // GeoJSON
		case len(found.Beside) > 0:
			sdk.Warnf(ctx, `%s: the records are those of the list %q, and what is beside it is not read: %s; set "records" to that list, or to "." for one row`, s.urlOf(f), found.Path, suggest.List(found.Beside))
			return
		}
	}
}
