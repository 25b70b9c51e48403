package file

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"time"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/lighterdata/lighter/connectors/file/internal/csvfile"
	"github.com/lighterdata/lighter/connectors/file/internal/manifest"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/internal/infer"
	"github.com/lighterdata/lighter/internal/objstore"
	"github.com/lighterdata/lighter/protocol"
)

// SourceConfig is the config of source-file.
type SourceConfig struct {
	Path          string              `json:"path" required:"true" path:"read" title:"Path" doc:"A file, a folder or a glob: local, s3://bucket/key or gs://bucket/key." example:"./orders.csv"`
	Format        string              `json:"format" enum:"csv,tsv,jsonl,json,parquet" title:"Format" doc:"Default: by each file's extension."`
	Compression   string              `json:"compression" enum:"none,gzip,zstd" title:"Compression" doc:"Default: by each file's first bytes."`
	Encoding      string              `json:"encoding" title:"Encoding" doc:"Of files with no byte-order mark. Default: UTF-8." example:"windows-1252"`
	Stream        string              `json:"stream" title:"Stream name" doc:"Default: the name of the file less its extensions, or of the folder."`
	StreamPerFile bool                `json:"stream_per_file" title:"A stream for each file" doc:"Treat each file of a folder or a glob as a single file."`
	Incremental   *bool               `json:"incremental" title:"Incremental" doc:"Whether to offer reads of only what is new. Default: for a folder or a glob, but not for a single file."`
	FileColumn    string              `json:"file_column" title:"File column" doc:"The name of a column to add, which holds the name of each row's file."`
	Types         map[string]typeName `json:"types" title:"Column types" doc:"By column, a type to use in place of the inferred one."`
	InferRows     int64               `json:"infer_rows" default:"0" min:"0" title:"Rows to infer from" doc:"How many rows of each file decide its types; 0 is all. A later value that does not fit widens its column."`
	OnEdit        string              `json:"on_edit" enum:"stop,append" default:"stop" title:"When an appended file is edited" doc:"In mode append, what to do with a file that has rows which were loaded, among others that have changed: stop, or append all of its rows again."`
	csvfile.Options
	sdk.SplitOptions
	objstore.Config
}

const onEditAppend = "append"

// A typeName is a kind that a user may give a column.
type typeName protocol.Kind

// JSONSchema implements [sdk.SchemaProvider].
func (typeName) JSONSchema() map[string]any {
	return map[string]any{"type": "string", "enum": []protocol.Kind{
		protocol.KindString, protocol.KindInteger, protocol.KindDecimal, protocol.KindFloat, protocol.KindBoolean,
		protocol.KindDate, protocol.KindTimestamp, protocol.KindTimestampTZ, protocol.KindUUID, protocol.KindJSON,
	}}
}

// Validate checks what a schema cannot.
func (c *SourceConfig) Validate() error {
	if _, err := htmlindex.Get(cmp.Or(c.Encoding, "utf-8")); err != nil {
		return protocol.Configf("encoding %q is not known", c.Encoding).WithHint("use a name such as windows-1252, iso-8859-2, shift_jis or utf-16le")
	}
	return c.Options.Validate()
}

// rowSettings stands for the settings that decide what records a file gives.
func (c *SourceConfig) rowSettings() string {
	settings := []any{c.Format, c.Compression, c.Encoding, c.FileColumn, c.Types, c.InferRows, c.Options}
	encoded, _ := protocol.Marshal(settings) // they were decoded from JSON
	return shortDigest(string(encoded))
}

type source struct {
	place
	cfg   SourceConfig
	types map[string]protocol.Type
	// found is the listing, which is made once.
	found []*fileSet
	// isFolder says that the path has turned out to be neither a file nor a glob.
	isFolder bool
	// opened is a time before the listing.
	opened time.Time
	// schemas holds those of managed files, by id.
	schemas map[string]*layout
	// last is the layout of the file examined last, which the next may share.
	last *layout
	// planned is the read that the open plan stands for, or nil.
	planned *reading
}

// A fileSet is the files of one stream.
type fileSet struct {
	id    protocol.StreamID
	files []*input
	// whole says that the files are rewritten, rather than joined by others.
	whole bool
	// expired names the parts that a manifest lists, but that have been deleted.
	expired []string
	// inferred says that the fields below are set.
	inferred bool
	// columns has the zero type for one that has had no value.
	columns   []protocol.Column
	positions map[string]int
	// notes say what the runner must know to protect a column.
	notes map[string]protocol.ColumnNote
}

// An input is one file.
type input struct {
	objstore.Object
	// name identifies it in the state.
	name   string
	format string
	// origin is set for a file that a manifest lists, and root and schema if that describes it too.
	origin string
	root   *manifest.Root
	schema string
	// fresh says that another program may still be writing it, and that a later run can read the rest.
	fresh bool

	// These are set once it has been examined.
	layout     *layout
	compressed bool
	// checksum is that of a fresh file's bytes, or 0 until all have been read.
	checksum uint64
}

func openSource(ctx context.Context, cfg SourceConfig) (*source, error) {
	if cfg.Format == formatTSV {
		cfg.Delimiter = cmp.Or(cfg.Delimiter, "tab")
	}
	p, err := openPlace(ctx, cfg.Path, cfg.Config)
	s := &source{place: p, cfg: cfg, opened: time.Now(), types: map[string]protocol.Type{}, schemas: map[string]*layout{}}
	for column, name := range cfg.Types {
		s.types[column] = protocol.Type{Kind: protocol.Kind(name)}
	}
	return s, err
}

// Check implements [sdk.Checker].
func (s *source) Check(ctx context.Context) error {
	_, err := s.fileSets(ctx)
	return err
}

// Streams implements [sdk.Source]. It reads every file that the saved state does not cover.
func (s *source) Streams(ctx context.Context) ([]sdk.Stream, error) {
	sets, err := s.fileSets(ctx)
	if err != nil {
		return nil, err
	}
	saved, unused := sdk.SavedStates(ctx), maps.Clone(s.types)
	var streams []sdk.Stream
	for _, set := range sets {
		stream := sdk.Stream{Name: set.id.Name, Namespace: set.id.Namespace, Incremental: s.isIncremental(set)}
		var known state
		if !stream.Incremental || json.Unmarshal(saved[set.id], &known) != nil || known.Version > stateVersion {
			known = state{}
		}
		if err := s.inferColumns(ctx, set, known); err != nil {
			return nil, err
		}
		if stream.Columns, err = s.declare(set); err != nil {
			return nil, err
		}
		stream.Schema = protocol.SchemaWithNotes(stream.Columns, set.notes)
		if s.cfg.InferRows > 0 {
			stream.Schema = protocol.Opened(stream.Schema)
		}
		for _, c := range set.columns {
			delete(unused, c.Name)
		}
		stream.Read = func(ctx context.Context, req *sdk.Request, out *sdk.Emitter) error {
			return newReading(s, set, slices.Concat(stream.Columns, req.Columns), req, out).run(ctx)
		}
		streams = append(streams, stream)
	}
	if len(unused) > 0 {
		return nil, protocol.Configf(`"types" names columns that no file has: %q`, slices.Sorted(maps.Keys(unused))).
			WithHint("correct or remove them; `runner discover` shows the columns")
	}
	return streams, nil
}

func (s *source) isIncremental(set *fileSet) bool {
	if s.cfg.Incremental != nil {
		return *s.cfg.Incremental
	}
	return !set.whole
}

func (s *source) inferColumns(ctx context.Context, set *fileSet, known state) error {
	set.columns = nil
	set.positions, set.notes = map[string]int{}, map[string]protocol.ColumnNote{}
	for _, c := range known.Columns {
		set.merge([]protocol.Column{{Name: c.Name, Type: c.Type}})
		set.notes[c.Name] = protocol.ColumnNote{Repeats: c.Repeats}
	}
	for _, f := range set.files {
		if f.isVersion(known.Files[f.name].Version) {
			continue
		}
		if err := s.examine(ctx, f); err != nil {
			return err
		}
		for name, repeats := range f.layout.repeats() {
			set.notes[name] = protocol.ColumnNote{Repeats: repeats}
		}
		if added := set.merge(f.layout.columns); added > 0 && added == len(f.layout.columns) && added < len(set.columns) {
			sdk.Warnf(ctx, `%s shares no column with the other files of stream %q; if they are different tables, set "stream_per_file"`, s.store.URL(f.Key), set.id)
		}
		if len(set.columns) > infer.MaxColumns {
			return protocol.Configf("stream %q: %v", set.id, infer.ErrTooManyColumns)
		}
	}
	set.noteFilesApart(known.Columns)
	unfinished := slices.IndexFunc(set.files, (*input).isUnfinished)
	if len(set.columns) == 0 && unfinished >= 0 {
		return s.explainUnfinished(ctx, set.files[unfinished])
	}
	// A failed download must not pass for a table with no rows.
	if len(set.columns) == 0 && !slices.ContainsFunc(set.files, func(f *input) bool { return f.root != nil || f.Size > 0 && f.format != formatCSV }) {
		return protocol.Configf("%s is empty", s.store.URL(set.files[0].Key)).WithHint("a table with no rows still needs its header, or [] in JSON")
	}
	set.inferred = true
	return nil
}

// noteFilesApart marks the columns of each new CSV file that shares none with another file.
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
		if shares || f.format != formatCSV || len(f.layout.columns) == len(set.columns) {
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
