package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/cespare/xxhash/v2"
	"github.com/go-faster/jx"

	"github.com/lighterdata/lighter/connectors/file/internal/jsonfile"
	"github.com/lighterdata/lighter/internal/colname"
	"github.com/lighterdata/lighter/internal/suggest"
	"github.com/lighterdata/lighter/protocol"
)

// A renameCheck finds a protected column that a file has under another name. The
// runner cannot, since a stream's columns are those of all its files together.
//
// A new column is safe if it has been seen in a header with as many protected
// columns as any header has had. They are counted, and not compared by name, so
// that a file is complete again once the user protects the new name too.
type renameCheck struct {
	*reading
	protected colname.Set
	// most is the most protected columns in any header.
	most int
	// best holds, for each column, the header that has it with the most protected columns.
	best map[string]header
}

// A header is the columns of a file, or of a run of records in a JSON file.
type header struct {
	file    *input
	columns map[string]bool
	// protected holds the protected names among them, folded.
	protected map[string]bool
}

// A protectedCount is [renameCheck.most], with a digest of the names that it counts.
type protectedCount struct {
	Names string `json:"names"`
	Most  int    `json:"most"`
}

// checkProtection fails if a file that is due would let out a protected column.
func (r *reading) checkProtection(ctx context.Context, last *state, due []*input) (protectedCount, error) {
	c := &renameCheck{reading: r, protected: colname.NewSet(r.req.Protection.Names...), best: map[string]header{}}
	if len(c.protected) == 0 {
		return protectedCount{}, nil
	}
	if err := c.checkRepeats(ctx, due); err != nil || r.req.Protection.Listed {
		return protectedCount{}, err
	}
	names := fmt.Sprintf("%08x", uint32(xxhash.Sum64(fmt.Appendf(nil, "%q", slices.Sorted(maps.Keys(c.protected))))))
	files := slices.DeleteFunc(slices.Clone(r.set.files), (*input).isUnreadable)
	if last.Protected.Names == names {
		files, c.most = due, last.Protected.Most
	}
	for _, f := range files {
		if err := c.addFile(ctx, f); err != nil {
			return protectedCount{}, err
		}
	}
	if last.Protected.Names != names {
		c.allowForGoneFiles(last.Columns)
	}
	return protectedCount{Names: names, Most: c.most}, c.verdict(last.Columns)
}

// checkSplit is the part of checkProtection that a split must pass by itself. The plan has checked
// every column that the runner lets through, but a file may have gained a repeat since then.
func (r *reading) checkSplit(ctx context.Context, files []*input) error {
	c := &renameCheck{reading: r, protected: colname.NewSet(r.req.Protection.Names...)}
	if len(c.protected) == 0 {
		return nil
	}
	return c.checkRepeats(ctx, files)
}

// checkRepeats finds a repeat of a protected column that has come since the
// catalog was made, under the name of a column that passes in plain.
func (c *renameCheck) checkRepeats(ctx context.Context, due []*input) error {
	for _, f := range due {
		if err := c.examine(ctx, f); err != nil {
			return err
		}
		for name, repeats := range f.layout.repeats() {
			passes := slices.ContainsFunc(c.req.Columns, func(column protocol.Column) bool { return column.Name == name })
			if passes && c.protected.Covers(name, repeats) && !slices.Contains(c.req.Protection.Hashed, name) {
				return &protocol.Failure{
					Kind:    protocol.TransientError,
					Message: fmt.Sprintf("%s repeats the protected column %q, and came after the sync was planned", c.urlOf(f), repeats),
					Hint:    "run the sync again",
				}
			}
		}
	}
	return nil
}

func (c *renameCheck) newHeader(f *input) header {
	return header{file: f, columns: map[string]bool{}, protected: map[string]bool{}}
}

func (c *renameCheck) addColumn(h header, column string) {
	h.columns[column] = true
	if name, found := c.protected.Find(column); found {
		h.protected[name] = true
	}
}

func (c *renameCheck) addFile(ctx context.Context, f *input) error {
	if err := c.examine(ctx, f); err != nil {
		return err
	}
	whole := c.newHeader(f)
	for _, column := range f.columns() {
		c.addColumn(whole, column.Name)
	}
	headers := []header{whole}
	if f.format == formatJSONL && f.root == nil && len(whole.protected) > 0 {
		err := c.withJSON(ctx, f, func(text io.Reader, path string) (err error) {
			headers, err = c.split(whole, jsonfile.NewReader(text, path))
			return err
		})
		if err != nil {
			return c.about(f, err)
		}
	}
	for _, h := range headers {
		c.most = max(c.most, len(h.protected))
		for column := range h.columns {
			if best, found := c.best[column]; !found || len(h.protected) > len(best.protected) {
				c.best[column] = h
			}
		}
	}
	return nil
}

// split divides a JSON file where its records change in the protected fields that
// they have, as when a program that appends to it renames one. If some set of
// them comes back, they are merely optional, and the file is one header.
func (c *renameCheck) split(whole header, records *jsonfile.Reader) ([]header, error) {
	protectedAs := map[string]string{} // by column; empty for one that is not protected
	for column := range whole.columns {
		if name, found := c.protected.Find(column); found {
			protectedAs[column] = name
		}
	}
	var runs []header
	record := c.newHeader(whole.file)
	fromFolders := whole.file.addedValues()
	for {
		raw, err := records.Next()
		if errors.Is(err, io.EOF) || records.Unended() && whole.file.mayEndInsideRow() {
			return runs, nil
		} else if err != nil {
			return nil, err
		}
		clear(record.columns)
		clear(record.protected)
		for _, v := range fromFolders {
			c.addColumn(record, v.key)
		}
		_ = jx.DecodeBytes(raw).Obj(func(d *jx.Decoder, field string) error { // the reader has checked it
			if whole.columns[field] { // the runner lets no undeclared field pass
				record.columns[field] = true
			}
			if name, found := protectedAs[field]; found {
				record.protected[name] = true
			}
			return d.Skip()
		})
		i := slices.IndexFunc(runs, func(run header) bool { return maps.Equal(run.protected, record.protected) })
		switch {
		case i < 0:
			i = len(runs)
			runs = append(runs, header{whole.file, map[string]bool{}, maps.Clone(record.protected)})
		case i < len(runs)-1:
			return []header{whole}, nil
		}
		maps.Copy(runs[i].columns, record.columns)
		if len(runs[i].columns) == len(whole.columns) {
			return []header{whole}, nil
		}
	}
}

// allowForGoneFiles counts the protected columns that were loaded from files which are no longer there.
func (c *renameCheck) allowForGoneFiles(loaded []stateColumn) {
	all, someAreGone := c.newHeader(nil), false
	for _, column := range loaded {
		c.addColumn(all, column.Name)
		_, listed := c.best[column.Name]
		someAreGone = someAreGone || !listed && c.protected.Covers(column.Name, "")
	}
	if someAreGone {
		c.most = max(c.most, len(all.protected))
	}
}

// verdict fails at the first file with a column that is new, plain and not known to be safe.
func (c *renameCheck) verdict(loaded []stateColumn) error {
	known := map[string]bool{}
	for _, column := range loaded {
		known[colname.Fold(column.Name)] = true
	}
	for column, h := range c.best {
		if len(h.protected) == c.most {
			known[colname.Fold(column)] = true
		}
	}
	var at header
	var suspects []string
	for _, column := range slices.Sorted(maps.Keys(c.best)) {
		h := c.best[column]
		if known[colname.Fold(column)] || c.protected.Covers(column, c.set.notes[column].Repeats) {
			continue
		}
		if suspects == nil {
			at = h
		}
		if h.file == at.file {
			suspects = append(suspects, column)
		}
	}
	if suspects == nil {
		return nil
	}
	return c.refusal(at, suspects)
}

func (c *renameCheck) refusal(at header, suspects []string) error {
	var lacking []string
	for _, column := range c.set.columns {
		if name, found := c.protected.Find(column.Name); found && !at.protected[name] {
			lacking = append(lacking, column.Name)
		}
	}
	const keep = "or list the columns to keep with select"
	file := c.urlOf(at.file)
	// What shares no name with the other files may be a row of values that was taken for the header.
	if len(suspects) >= len(at.file.layout.columns) && at.file.hasHeader() {
		return protocol.CodeColumnExposed.Refusef("%s lacks the protected column %s, and none of its columns is known, so one may hold the same values", file, suggest.List(lacking)).
			WithHint("give the file its header if it has none; otherwise hash the new column or leave it out, %s", keep)
	}
	return protocol.CodeColumnExposed.Refusef("%s has no protected column %s but has the unknown column %s, which may hold the same values", file, suggest.List(lacking), suggest.List(suspects)).
		WithHint("if the column was renamed, hash it or leave it out under this name too; %s", keep)
}
