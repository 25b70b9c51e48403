package file

import (
	"context"
	"reflect"
	"slices"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/internal/infer"
	"github.com/lighterdata/lighter/protocol"
)

func (s *source) inferColumns(ctx context.Context, set *fileSet, known state) error {
	set.columns = nil
	set.positions, set.notes = map[string]int{}, map[string]protocol.ColumnNote{}
	for _, c := range known.Columns {
		set.merge([]protocol.Column{{Name: c.Name, Type: c.Type}})
		set.notes[c.Name] = protocol.ColumnNote{Repeats: c.Repeats}
	}
	if err := s.takeChecksums(ctx, known.looksUnchanged(set.files)); err != nil {
		return err
	}
	isCovered := known.covers()
	for _, f := range set.files {
		if isCovered(f) {
			set.merge(f.newFolderColumns(known.Columns))
			continue
		}
		if err := s.examine(ctx, f); err != nil {
			return err
		}
		for name, repeats := range f.layout.repeats() {
			set.notes[name] = protocol.ColumnNote{Repeats: repeats}
		}
		added := set.merge(f.layout.columns)
		if added > 0 && added == len(f.layout.columns) && added < len(set.columns) {
			sdk.Warnf(ctx, `%s shares no column with the other files of stream %q; if they are different tables, set "stream_per_file"`, s.urlOf(f), set.id)
		}
		set.merge(f.columns()[len(f.layout.columns):])
		if len(set.columns) > infer.MaxColumns {
			return protocol.Configf("stream %q: %v", set.id, infer.ErrTooManyColumns)
		}
	}
	if err := s.checkRecords(ctx, set, known); err != nil {
		return err
	}
	set.noteFilesApart(known.Columns)
	unfinished := slices.IndexFunc(set.files, (*input).isUnfinished)
	if len(set.columns) == 0 && unfinished >= 0 {
		return s.explainUnfinished(ctx, set.files[unfinished])
	}
	// A failed download must not pass for a table with no rows.
	if len(set.columns) == 0 && !slices.ContainsFunc(set.files, func(f *input) bool { return f.root != nil || f.size() > 0 && f.format != formatCSV }) {
		return protocol.CodeEmptyInput.Refusef("%s is empty", s.urlOf(set.files[0])).WithHint("a table with no rows still needs its header, or [] in JSON")
	}
	set.inferred = true
	return nil
}

// noteFilesApart marks the columns of each new CSV file or sheet that shares none with another file.
func (set *fileSet) noteFilesApart(loaded []stateColumn) {
	files := map[string]int{} // by column
	for _, c := range loaded {
		files[c.Name]++
	}
	examined := slices.DeleteFunc(slices.Clone(set.files), func(f *input) bool { return f.layout == nil })
	for _, f := range examined {
		for _, c := range f.layout.columns {
			files[c.Name]++
		}
	}
	for _, f := range examined {
		shares := slices.ContainsFunc(f.layout.columns, func(c protocol.Column) bool { return files[c.Name] > 1 })
		if shares || !f.hasHeader() || len(f.columns()) == len(set.columns) {
			continue
		}
		for _, c := range f.layout.columns {
			set.notes[c.Name] = protocol.ColumnNote{Repeats: set.notes[c.Name].Repeats, Apart: f.name}
		}
	}
}

// merge widens the set's columns to hold those of a file, and returns how many are new.
func (set *fileSet) merge(columns []protocol.Column) (added int) {
	for _, c := range columns {
		i, found := set.positions[c.Name]
		if !found {
			set.positions[c.Name], added = len(set.columns), added+1
			set.columns = append(set.columns, protocol.Column{Name: c.Name, Type: c.Type})
			set.spellings.Add(c.Name)
			continue
		}
		set.columns[i].Type = infer.Merge(set.columns[i].Type, c.Type)
	}
	return added
}

// declare returns the columns of the set's stream.
func (s *source) declare(set *fileSet) ([]protocol.Column, error) {
	columns := slices.Clone(set.columns)
	isInferred := slices.ContainsFunc(set.files, func(f *input) bool { return f.root == nil && f.format != formatParquet })
	for i, c := range columns {
		chosen, isChosen := s.types[c.Name]
		switch {
		case isChosen:
			columns[i].Type = chosen
		case isInferred && reflect.DeepEqual(c.Type, infer.TypeOf(c.Type.Kind)):
			columns[i].Type = infer.Learnt(c.Type)
		}
	}
	if s.cfg.FileColumn == "" {
		return columns, nil
	}
	if _, taken := set.positions[s.cfg.FileColumn]; taken {
		return nil, protocol.Configf("stream %q already has a column %q", set.id, s.cfg.FileColumn).WithHint(`give "file_column" another name`)
	}
	return append(columns, protocol.Column{Name: s.cfg.FileColumn, Type: protocol.Type{Kind: protocol.KindString}, NotNull: true}), nil
}
