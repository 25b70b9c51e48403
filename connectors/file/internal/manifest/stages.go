package manifest

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/lighterdata/lighter/protocol"
)

// StageFolder holds the files of all stages. None has an extension, so no glob for data selects them.
//
// A file's name is ROUND-WRITER-NUMBER, where ROUND is [Stage.Prefix]. Each attempt at a split has
// a WRITER of its own, and ends by writing its [SplitRecord] under the name ROUND-WRITER-split.
const StageFolder = Folder + "/stages/"

// RecordSuffix ends the name of a [SplitRecord].
const RecordSuffix = "-split"

// A Stage gathers the splits of one stream. Writers add them without changing the manifest.
//
// It has the splits that were written in its round, and those that it kept when that began.
// So whatever a writer of an earlier round adds later belongs to no stage.
type Stage struct {
	protocol.StreamID
	Signature string    `json:"signature"`
	Round     string    `json:"round"`
	Opened    time.Time `json:"opened"`
	// Kept has the ROUND-WRITER of each split from an earlier round.
	Kept []string `json:"kept,omitempty"`
}

// Prefix starts the names of the files that are written in the stage's round.
func (s *Stage) Prefix() string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(s.Round))) }

// Holds reports whether a file in [StageFolder] is the stage's.
func (s *Stage) Holds(name string) bool {
	writer := WriterOf(name)
	return strings.HasPrefix(writer, s.Prefix()+"-") || slices.Contains(s.Kept, writer)
}

// WriterOf returns the ROUND-WRITER of a file in [StageFolder].
func WriterOf(name string) string {
	round, rest, _ := strings.Cut(strings.TrimPrefix(name, StageFolder), "-")
	writer, _, _ := strings.Cut(rest, "-")
	return round + "-" + writer
}

// Stage returns the stream's stage, or nil.
func (c *Connection) Stage(id protocol.StreamID) *Stage {
	if i := slices.IndexFunc(c.Stages, func(s *Stage) bool { return s.StreamID == id }); i >= 0 {
		return c.Stages[i]
	}
	return nil
}

// InRound reports whether the stream has a stage that is in the round.
func (c *Connection) InRound(id protocol.StreamID, round string) bool {
	s := c.Stage(id)
	return s != nil && s.Round == round
}

// DropStage removes the stream's stage, if it has one. Its files are then leftovers.
func (c *Connection) DropStage(id protocol.StreamID) {
	c.Stages = slices.DeleteFunc(c.Stages, func(s *Stage) bool { return s.StreamID == id })
}

// AllStages returns those of every connection.
func (m *Manifest) AllStages() (stages []*Stage) {
	for _, c := range m.Connections {
		stages = append(stages, c.Stages...)
	}
	return stages
}

// A SplitRecord makes a split durable. It is written once, after all of the split's parts.
type SplitRecord struct {
	Version int            `json:"version"`
	Split   protocol.Split `json:"split"`
	// Form is a digest of the settings and the columns that the parts were written with.
	Form    string    `json:"form"`
	Parts   []Part    `json:"parts,omitempty"`
	Written time.Time `json:"written"`

	// Name is where the record was read from.
	Name string `json:"-"`
}

// A Part is a finished file that has yet to be committed.
type Part struct {
	// Staged is its name until then.
	Staged string `json:"staged"`
	Schema string `json:"schema"`
	Rows   int64  `json:"rows"`
	// Size is that of the file, and RowBytes that of its rows before compression.
	Size     int64 `json:"size"`
	RowBytes int64 `json:"row_bytes"`
	Shape    Shape `json:"shape,omitzero"`
}

// A Shape says how the columns of a part differ from those that its stream declares.
type Shape struct {
	// Added columns follow the declared ones, in this order.
	Added []string `json:"added,omitempty"`
	// Widened has, in order, the positions of the declared columns that have turned to text or JSON.
	Widened []int `json:"widened,omitempty"`
}

// Equal reports whether two parts of a stream have the same columns.
func (s Shape) Equal(other Shape) bool {
	return slices.Equal(s.Added, other.Added) && slices.Equal(s.Widened, other.Widened)
}

// Records returns the stage's splits, given the names in [StageFolder]. It
// leaves out a record that has gone or is damaged, whose split is then read again.
func (r *Root) Records(ctx context.Context, s *Stage, names []string) (records []SplitRecord, err error) {
	for _, name := range names {
		if !strings.HasSuffix(name, RecordSuffix) || !s.Holds(name) {
			continue
		}
		data, _, err := r.Store.Get(ctx, r.Key(name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		record := SplitRecord{Name: name}
		ok, err := r.decode(name, data, &record)
		if err != nil {
			return nil, err
		}
		if ok && record.valid() {
			records = append(records, record)
		}
	}
	return records, nil
}

// valid reports whether the record names only files of its own writer.
func (r *SplitRecord) valid() bool {
	return !slices.ContainsFunc(r.Parts, func(p Part) bool {
		isOwn := strings.HasPrefix(p.Staged, StageFolder) && WriterOf(p.Staged) == WriterOf(r.Name)
		return !isOwn || !fs.ValidPath(p.Staged) || !fs.ValidPath(schemaName(p.Schema))
	})
}
