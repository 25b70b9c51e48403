package file

import (
	"fmt"
	"maps"
	"time"

	"github.com/lighterdata/lighter/connectors/file/internal/csvfile"
	"github.com/lighterdata/lighter/connectors/internal/seen"
	"github.com/lighterdata/lighter/protocol"
)

const stateVersion = 3

// A state remembers each file by itself, since times say nothing of what is new.
type state struct {
	Version int                  `json:"version"`
	Files   map[string]fileState `json:"files"`
	// Gone holds the appended files that are no longer there, in the order in which they went. They may come back.
	Gone []goneFile `json:"gone,omitempty"`
	// Forgotten stands for those that went before them, or while the stream was upserted.
	Forgotten forgotten `json:"forgotten,omitzero"`
	// Columns hold the values of those files, so that they need not be examined again.
	Columns []stateColumn `json:"columns,omitempty"`
	// Digests are the schemes of the files' hashes, by id, except the zero scheme.
	Digests map[string]seen.Scheme `json:"digests,omitempty"`
	// Protected is what [renameCheck] has learned from those files.
	Protected protectedCount `json:"protected,omitzero"`
	// Settings is [SourceConfig.rowSettings].
	Settings string `json:"settings,omitempty"`
	// Records is [fileSet.records].
	Records string `json:"records,omitempty"`
	// Spellings is [reading.spellings].
	Spellings map[string]csvfile.Spelling `json:"spellings,omitempty"`

	// addedHashes counts the rows' hashes that were put in since the state last fitted its budget.
	addedHashes int
}

// A fileState describes the rows of a file that have been sent. Before version 3 it has only the first four fields.
type fileState struct {
	// Version is empty if the next run must look at the file in any case.
	Version string `json:"version"`
	// Rows and Hash tell whether a file starts with those rows.
	Rows int64  `json:"rows"`
	Hash string `json:"hash"`
	// Digest is the id of the scheme of all hashes here.
	Digest string `json:"digest,omitempty"`
	// Head stands for the first row, and spares comparing most files any further.
	Head string `json:"head,omitempty"`
	// RowHashes tells an edited file from a new one. It has all rows, a sample or none, as [state.fitBudget] decides.
	RowHashes hashList `json:"row_hashes,omitempty"`
	// Header is [input.header], and TopColumns holds the hashes of [topRows]. They show an edit that changed every row.
	Header     string `json:"header,omitempty"`
	TopColumns string `json:"top_columns,omitempty"`
	// Time is the file's, in Unix microseconds.
	Time int64 `json:"time,omitempty"`
	// Order is higher for a file whose rows were sent later.
	Order int64 `json:"order,omitempty"`
}

type goneFile struct {
	Name string `json:"name"`
	// Superseded says that another file has had its name since.
	Superseded bool `json:"superseded,omitempty"`
	fileState
}

// unhashed returns it less all that depends on the values in its rows.
func (g goneFile) unhashed() goneFile {
	g.fileState = fileState{Rows: g.Rows, Time: g.Time, Order: g.Order}
	return g
}

type stateColumn struct {
	Name string        `json:"name"`
	Type protocol.Type `json:"type,omitzero"`
	// Repeats is as in [protocol.ColumnNote].
	Repeats string `json:"repeats,omitempty"`
}

// newState returns a state with the stream's columns, in which no file has been read.
func (r *reading) newState() state {
	s := state{Version: stateVersion, Files: map[string]fileState{}, Digests: map[string]seen.Scheme{}, Settings: r.cfg.rowSettings()}
	s.Records, s.Spellings = r.set.records, r.spellings
	for _, c := range r.set.columns {
		s.Columns = append(s.Columns, stateColumn{c.Name, c.Type, r.set.notes[c.Name].Repeats})
	}
	return s
}

// predatesOrder reports whether the state is of a format that has neither an order nor rotated files.
func (s *state) predatesOrder() bool { return s.Version != 0 && s.Version < stateVersion }

// lacks returns the names of the columns that the state does not have.
func (s *state) lacks(columns []protocol.Column) map[string]bool {
	names := map[string]bool{}
	for _, c := range columns {
		names[c.Name] = true
	}
	for _, c := range s.Columns {
		delete(names, c.Name)
	}
	return names
}

func (s *state) lastOrder() (last int64) {
	for _, f := range s.Files {
		last = max(last, f.Order)
	}
	for _, f := range s.Gone {
		last = max(last, f.Order)
	}
	return last
}

// addScheme returns the id under which the state now has the scheme.
func (s *state) addScheme(scheme seen.Scheme) string {
	if scheme.IsZero() {
		return ""
	}
	id := shortDigest(fmt.Sprintf("%q %q", scheme.Columns, scheme.KeyID))
	s.Digests[id] = scheme
	return id
}

// tidied returns the state as it is saved: within its bounds, and without the schemes that no file has.
func (s *state) tidied() state {
	s.fitBudget()
	used := map[string]bool{}
	for _, f := range s.Files {
		used[f.Digest] = true
	}
	for _, f := range s.Gone {
		used[f.Digest] = true
	}
	for _, batch := range s.Forgotten.Batches {
		used[batch.Digest] = true
	}
	saved := *s
	saved.Digests = maps.Clone(s.Digests)
	maps.DeleteFunc(saved.Digests, func(id string, _ seen.Scheme) bool { return !used[id] })
	return saved
}

// version differs once the file has been written, even if it kept its size and time.
func (f *input) version() string {
	if f.needsChecksum {
		return f.checkedVersion()
	}
	return f.listedVersion()
}

// listedVersion is what the listing says of the file's version.
func (f *input) listedVersion() string {
	if f.Inode == "" {
		return f.Version
	}
	return shortDigest(f.Version + " " + f.Inode)
}

// stamp returns a version that says nothing of the file's content, as an S3 ETag does.
// It is empty for a file that is too new or needs a checksum, whose rows the next run must then compare.
func (f *input) stamp(listed time.Time) string {
	switch {
	case f.needsChecksum:
		return ""
	case !f.Digested:
		return f.version()
	case f.origin != "":
		return f.origin
	}
	return f.sizeAndTime(listed)
}

// sizeAndTime is empty for a file that is too new for those to tell it from its next version.
func (f *input) sizeAndTime(listed time.Time) string {
	if listed.Sub(f.Written) < settleTime {
		return ""
	}
	return fmt.Sprintf("%d-at-%d", f.Size, f.Written.Unix())
}

// isVersion reports whether the file is the one of which a state has that version.
func (f *input) isVersion(saved string) bool {
	return saved != "" && (saved == f.version() || saved == f.stamp(time.Now()))
}
