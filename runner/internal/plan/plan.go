// Package plan turns the user's choices and a source's catalog into what a sync
// will do with each stream. It starts nothing and reads no state.
package plan

import (
	"slices"
	"strings"

	"github.com/lighterdata/lighter/internal/suggest"
	"github.com/lighterdata/lighter/protocol"
)

// Mode is how a stream is synced.
type Mode string

// The modes.
const (
	Auto       Mode = "auto"
	Overwrite  Mode = "overwrite"
	FullAppend Mode = "full-append"
	Append     Mode = "append"
	Upsert     Mode = "upsert"
	History    Mode = "history"
	// FullHistory is History for a stream with no cursor, whose full reads are compared. The user knows both as history.
	FullHistory Mode = "full-history"
)

// ModeNames lists the modes as the user writes them.
var ModeNames = []string{string(Auto), string(Overwrite), string(FullAppend), string(Append), string(Upsert), string(History)}

// ParseMode reads a mode's name.
func ParseMode(name string) (Mode, error) {
	if !slices.Contains(ModeNames, name) {
		return "", protocol.Configf("there is no mode %q%s", name, suggest.DidYouMean(name, ModeNames)).
			WithHint("use one of %s", strings.Join(ModeNames, ", "))
	}
	return Mode(name), nil
}

// Incremental reports whether the mode resumes from a cursor.
func (m Mode) Incremental() bool { return m == Append || m == Upsert || m == History }

// KeepsVersions reports whether each version of a row is kept with its span.
func (m Mode) KeepsVersions() bool { return m == History || m == FullHistory }

// ByKey reports whether a record takes the place of the current row with its key.
func (m Mode) ByKey() bool { return m == Upsert || m.KeepsVersions() }

// AsWritten returns the mode as the user writes it.
func (m Mode) AsWritten() Mode {
	if m == FullHistory {
		return History
	}
	return m
}

func (m Mode) String() string { return string(m.AsWritten()) }

// Protocol returns the mode in the protocol's words.
func (m Mode) Protocol() (protocol.SyncMode, protocol.DestinationMode) {
	switch m {
	case Upsert, History:
		return protocol.Incremental, protocol.AppendDedup
	case FullHistory:
		return protocol.FullRefresh, protocol.AppendDedup
	case Append:
		return protocol.Incremental, protocol.Append
	case FullAppend:
		return protocol.FullRefresh, protocol.Append
	default:
		return protocol.FullRefresh, protocol.Overwrite
	}
}

// Options are the user's choices for some streams. A zero field leaves the
// choice to a less exact rule.
type Options struct {
	Enabled *bool    `json:"enabled,omitempty"`
	Mode    Mode     `json:"mode,omitempty"`
	Cursor  string   `json:"cursor,omitempty"`
	Key     []string `json:"key,omitempty"`
	// As and Namespace are templates with {stream} and {namespace}.
	As        string  `json:"as,omitempty"`
	Namespace *string `json:"namespace,omitempty"`
	// Select lists the columns to keep, or, each after a minus, those to leave out.
	Select []string          `json:"select,omitempty"`
	Rename map[string]string `json:"rename,omitempty"`
	Hash   []string          `json:"hash,omitempty"`
	Where  string            `json:"where,omitempty"`
	SQL    string            `json:"sql,omitempty"`
	// Flatten turns the fields of objects into columns.
	Flatten *bool `json:"flatten,omitempty"`
	Names   Names `json:"names,omitempty"`
	// DetectDeletes is for upserts and histories by a cursor.
	DetectDeletes *bool `json:"detect_deletes,omitempty"`
}

// A Rule gives options to the streams that its pattern matches.
type Rule struct {
	Pattern string `json:"pattern"`
	Options
	// Adjusts says that the rule only sets options, and selects nothing.
	Adjusts bool `json:"adjusts,omitempty"`
	// SchemaOnly says that Select is a configured catalog's schema, which may list
	// columns that have since gone, and restricts nothing if it lists all.
	SchemaOnly bool `json:"schema_only,omitempty"`
	// Origin says where the user wrote it, such as "lighter.yaml:12:7".
	Origin string `json:"-"`
}

// A Selection says which streams are synced, and how. Unless some rule selects,
// every stream that is not disabled is.
type Selection struct {
	Defaults Options `json:"defaults,omitzero"`
	Rules    []Rule  `json:"rules,omitempty"`
	// Origin says where the user wrote the defaults.
	Origin string `json:"-"`
}

// Queries returns the custom streams for the source to describe.
func (s *Selection) Queries() []protocol.Query {
	var queries []protocol.Query
	for _, r := range s.Rules {
		if r.SQL != "" && (r.Enabled == nil || *r.Enabled) {
			queries = append(queries, protocol.Query{Name: r.Pattern, SQL: r.SQL})
		}
	}
	return queries
}

// A Stream is what a sync does with one stream.
type Stream struct {
	// Source is the stream as discovered, and Dest the name it is written under.
	Source protocol.Stream
	Dest   protocol.StreamID
	// ChosenNamespace says that the user set Dest's namespace.
	ChosenNamespace bool
	Mode            Mode
	// Chosen says that the user left the mode to Lighter, and Guided that they
	// named a cursor or key for it to choose with.
	Chosen, Guided bool
	Cursor         []string
	Key            [][]string
	Where, SQL     string
	// DetectDeletes says that each load is followed by a comparison of keys, which removes the rows that the source no longer has.
	DetectDeletes bool
	// DetectAdmitted says that a comparison follows each load only to add the rows that have come to meet Where with no write.
	DetectAdmitted bool
	// Columns are those that reach the destination; Withheld names the rest.
	Columns  []Column
	Withheld []string
	// Dropped has the columns that the source has lost, and that earlier changes in its log may still bring.
	Dropped []DroppedColumn
	// TimeKeys is by the source's names.
	TimeKeys map[string]TimeKey
	// Open says that its records may have fields that its schema does not declare.
	Open bool
	// Flatten says that the fields of objects are columns. Flattened names the top-level fields that may pass so.
	Flatten   bool
	Flattened []string
	// Names and Renames say what a column is called. The latter is by the source's names.
	Names   Names
	Renames map[string]string
	// Inner has, by top-level field, the rules for the fields inside it.
	Inner map[string]*protocol.InnerRules
	// Unconfirmed says that no load has shown yet that the paths of those rules are spelled right.
	Unconfirmed bool
	// NestedRenames are the paths in Renames that lead into a flattened object. Only records can show that they are right.
	NestedRenames []NestedRename
	// ListedInside has, by top-level field, the paths that an allow list names inside it, even if it lists the field too.
	ListedInside map[string][]string
	// Seen is what earlier loads have seen of the columns in Inner.
	Seen SeenFields
	// Restricted says that select or hash applies, so that a field which the
	// schema does not declare must not pass.
	Restricted bool
	// OthersRestricted says that another stream of the plan is Restricted.
	OthersRestricted bool
	// Listed says that an allow list applies, so that a new column does not pass.
	Listed bool
	// Protected holds, sorted, the names that a hash or a denial protects. Absent
	// holds those that the stream has no column for, in any spelling, or only one
	// that the source no longer sees in its records.
	Protected, Absent []string

	// unstyledDest is Dest before Names was applied to it.
	unstyledDest protocol.StreamID
}

// A NestedRename is a path in rename.
type NestedRename struct {
	Path string
	// Exact says that its rule names the stream, which must therefore have the field.
	Exact bool
}

// A Column is a field on its way from the source to the destination.
type Column struct {
	// Name is the source's. For a field of an object that is flattened, it is like "user.login", and Path is its JSON pointer.
	Name string `json:"name"`
	Path string `json:"path,omitempty"`
	As   string `json:"as"`
	// FirstName is set if the source first had it in another spelling, as the header of an earlier file may. It goes on being named after that.
	FirstName string `json:"first_name,omitempty"`
	Hash      bool   `json:"hashed,omitempty"`
	// InnerHash stands for the fields inside it that are hashed.
	InnerHash string `json:"inner_hash,omitempty"`
	// Learnt is the kind that holds its values so far, or [NoValues]. It is empty if a schema declares its type.
	Learnt protocol.Kind `json:"learnt,omitempty"`
	// Spelling is set for one of [Stream.TimeKeys].
	Spelling Spelling `json:"spelling,omitempty"`
}

// A DroppedColumn is one as it was last loaded.
type DroppedColumn struct {
	Column
	Kind protocol.Kind `json:"kind,omitempty"`
}

// TurnedToText reports whether the column has become text since it had values of another learnt type, which lost their spelling.
func (c Column) TurnedToText(before Column) bool {
	return c.Learnt == protocol.KindString && !slices.Contains([]protocol.Kind{"", NoValues, protocol.KindString}, before.Learnt)
}

// SameHashing reports whether both columns have the same parts of their values hashed.
func (c Column) SameHashing(other Column) bool {
	return c.Hash == other.Hash && c.InnerHash == other.InnerHash
}

// ID returns the source's name for the stream.
func (s *Stream) ID() protocol.StreamID { return s.Source.ID() }

// Reshaped reports whether the data of its records must be rewritten.
func (s *Stream) Reshaped() bool {
	isRestyled := s.Flatten || s.Names == SnakeCase
	isRenamed := slices.ContainsFunc(s.Columns, func(c Column) bool { return c.As != c.Name })
	wasRenamed := slices.ContainsFunc(s.Dropped, func(c DroppedColumn) bool { return c.As != c.Name })
	return s.Restricted || isRestyled || isRenamed || wasRenamed
}

// Hashes reports whether any of its columns is hashed, or a field inside one.
func (s *Stream) Hashes() bool { return len(s.hashedColumns()) > 0 }

// SharesState reports whether the source says that it is read under one GLOBAL state with others.
func (s *Stream) SharesState() bool { return s.Mode.Incremental() && s.Source.GlobalState }

// CapturesDeletes reports whether its records can stand for deleted rows, as those of a change log do.
func (s *Stream) CapturesDeletes() bool {
	return slices.ContainsFunc(s.Columns, func(c Column) bool { return c.Name == protocol.FieldCDCDeletedAt })
}
