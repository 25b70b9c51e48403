package file

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/lighterdata/lighter/connectors/file/internal/csvfile"
	"github.com/lighterdata/lighter/connectors/file/internal/jsonfile"
	"github.com/lighterdata/lighter/connectors/file/internal/manifest"
	"github.com/lighterdata/lighter/connectors/file/internal/xlsxfile"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/internal/colname"
	"github.com/lighterdata/lighter/internal/datafile"
	"github.com/lighterdata/lighter/internal/objstore"
	"github.com/lighterdata/lighter/protocol"
)

// SourceConfig is the config of source-file.
type SourceConfig struct {
	Path             string              `json:"path" required:"true" path:"read" title:"Path" doc:"A file, a folder or a glob: local, s3://bucket/key, gs://bucket/key or sftp://user@host/path." example:"./orders.csv"`
	Format           string              `json:"format" enum:"csv,tsv,jsonl,json,parquet,xlsx" title:"Format" doc:"Default: by each file's extension."`
	Compression      string              `json:"compression" enum:"none,gzip,zstd" title:"Compression" doc:"Default: by each file's first bytes."`
	Encoding         string              `json:"encoding" title:"Encoding" doc:"Of files with no byte-order mark. Default: UTF-8." example:"windows-1252"`
	Stream           string              `json:"stream" title:"Stream name" doc:"Default: the name of the file less its extensions, or of the folder."`
	StreamPerFile    bool                `json:"stream_per_file" title:"A stream for each file" doc:"Treat each file of a folder or a glob as a single file."`
	Incremental      *bool               `json:"incremental" title:"Incremental" doc:"Whether to offer reads of only what is new. Default: for a folder or a glob, but not for a single file."`
	Finished         bool                `json:"finished" title:"Files are finished" doc:"No file is still being written when it is read, so an incremental read leaves nothing for a later run."`
	TrustSizeAndTime bool                `json:"trust_size_and_time" title:"Trust size and time" doc:"No file is ever changed so that it keeps its size and time. An incremental read over SFTP then does not download the files that it has loaded."`
	Sheet            string              `json:"sheet" title:"Sheet" doc:"The one sheet of each workbook to read. Default: every visible sheet, each as a stream."`
	Records          string              `json:"records" title:"Records" doc:"The path to the list of records in a JSON file, or a dot for the file's own objects. Default: the one list of objects in a .json file that is one object." example:"data.items"`
	FileColumn       string              `json:"file_column" title:"File column" doc:"The name of a column to add, which holds the name of each row's file."`
	Types            map[string]typeName `json:"types" title:"Column types" doc:"By column, a type to use in place of the inferred one."`
	InferRows        int64               `json:"infer_rows" default:"0" min:"0" title:"Rows to infer from" doc:"How many rows of each file decide its types; 0 is all. A later value that does not fit widens its column."`
	OnEdit           string              `json:"on_edit" enum:"stop,append" default:"stop" title:"When an appended file is edited" doc:"In mode append, what to do with a file that has rows which were loaded, among others that have changed: stop, or append all of its rows again."`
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
	if c.Sheet != "" || c.Records != "" { // a state from before these keys has a digest without them
		settings = append(settings, c.Sheet, c.Records)
	}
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
	// unopened are files of the listing that are in no set.
	unopened []unopened
	// checksums holds, by key, those that [source.checksumOf] has taken.
	checksums sync.Map
	// lastArchive is the one that was read last, unless it is in use.
	lastArchive atomic.Pointer[archive]
}

// A fileSet is the files of one stream.
type fileSet struct {
	id    protocol.StreamID
	files []*input
	// whole says that the files are rewritten, rather than joined by others.
	whole bool
	// expired names the parts that a manifest lists, but that have been deleted.
	expired []string
	// spellings has the names of its columns so far. Its files share it.
	spellings colname.Spellings
	// inferred says that the fields below are set.
	inferred bool
	// columns has the zero type for one that has had no value.
	columns   []protocol.Column
	positions map[string]int
	// notes say what the runner must know to protect a column.
	notes map[string]protocol.ColumnNote
	// records is the path of a list of records that was found in its files, or "".
	records string
	// failure says why its columns are not known. It fails only this stream's read.
	failure error
}

// An input is one file, or one sheet.
type input struct {
	objstore.Object
	// name identifies it in the state.
	name   string
	format string
	// member is set for a file in the archive that Object is, and sheet for a sheet of a workbook.
	member *member
	sheet  *xlsxfile.Sheet
	// folders are the key=value folders in its name.
	folders []folderValue
	// mayBeDocument says that it is JSON that may be one object around its records.
	mayBeDocument bool
	// origin is set for a file that a manifest lists, and root and schema if that describes it too.
	origin string
	root   *manifest.Root
	schema string
	// fresh says that another program may still be writing it, and that a later run can read the rest.
	fresh bool
	// needsChecksum says that only its bytes can show that it is unchanged.
	needsChecksum bool
	// spellings is that of its set.
	spellings colname.Spellings

	// These are set once it has been examined.
	layout     *layout
	compressed bool
	found      *jsonfile.Finding
	// checksum is that of its bytes if it is fresh or needs one, and 0 until all have been read.
	checksum uint64
}

// size is that of a file in an archive once it is unpacked.
func (f *input) size() int64 {
	if f.member != nil {
		return f.member.size
	}
	return f.Size
}

// isPacked reports whether it is a part of a zip file, which cannot be read until all of it is there.
func (f *input) isPacked() bool { return f.member != nil || f.sheet != nil }

// isLooseCSV reports whether its types are inferred from texts.
func (f *input) isLooseCSV() bool { return f.format == formatCSV && f.root == nil }

// hasHeader reports whether a row of it may name its columns.
func (f *input) hasHeader() bool { return f.format == formatCSV || f.format == formatXLSX }

func openSource(ctx context.Context, cfg SourceConfig) (*source, error) {
	if cfg.Format == formatTSV {
		cfg.Delimiter = cmp.Or(cfg.Delimiter, "tab")
	}
	var p place
	var err error
	if cfg.Path == datafile.Standard {
		p, err = openStandardInput(ctx, &cfg)
	} else {
		p, err = openPlace(ctx, cfg.Path, cfg.Config)
	}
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
	var failures []error
	for _, set := range sets {
		var known state
		if !s.isIncremental(set) || json.Unmarshal(saved[set.id], &known) != nil || known.Version > stateVersion {
			known = state{}
		}
		set.failure = s.inferColumns(ctx, set, known)
		if set.failure != nil {
			// The user cannot take a sheet or a member out of the path, so its fault must not stop the others.
			if protocol.AsFailure(set.failure).Kind != protocol.ConfigError || !set.files[0].isPacked() {
				return nil, set.failure
			}
			failures = append(failures, set.failure)
			clear(unused) // it may have those columns
		} else if len(set.columns) == 0 && set.files[0].sheet != nil {
			continue
		}
		stream, err := s.stream(set)
		if err != nil {
			return nil, err
		}
		for _, c := range set.columns {
			delete(unused, c.Name)
		}
		streams = append(streams, stream)
	}
	switch {
	case len(streams) == 0:
		return nil, protocol.CodeEmptyInput.Refusef("%s is empty", s.urlOf(sets[0].files[0])).WithHint("a table with no rows still needs its header")
	case len(failures) == len(streams):
		return nil, failures[0]
	case len(unused) > 0:
		return nil, protocol.Configf(`"types" names columns that no file has: %q`, slices.Sorted(maps.Keys(unused))).
			WithHint("correct or remove them; `runner discover` shows the columns")
	}
	for _, failure := range failures {
		sdk.Warnf(ctx, "%v", failure)
	}
	return streams, nil
}

func (s *source) stream(set *fileSet) (sdk.Stream, error) {
	columns, err := s.declare(set)
	if err != nil {
		return sdk.Stream{}, err
	}
	notes := maps.Clone(set.notes)
	hasCSV := slices.ContainsFunc(set.files, (*input).isLooseCSV)
	for _, c := range columns {
		note := notes[c.Name]
		note.TextKey = hasCSV && c.Type.Learnt && c.Type.Kind == protocol.KindDecimal
		notes[c.Name] = note
	}
	stream := sdk.Stream{
		Name: set.id.Name, Namespace: set.id.Namespace, Incremental: s.isIncremental(set),
		Columns: columns, Schema: protocol.SchemaWithNotes(columns, notes),
		Read: func(ctx context.Context, req *sdk.Request, out *sdk.Emitter) error {
			return newReading(s, set, slices.Concat(columns, req.Columns), req, out).run(ctx)
		},
	}
	if s.cfg.InferRows > 0 {
		stream.Schema = protocol.Opened(stream.Schema)
	}
	return stream, nil
}

func (s *source) isIncremental(set *fileSet) bool {
	if s.cfg.Incremental != nil {
		return *s.cfg.Incremental
	}
	return !set.whole
}
