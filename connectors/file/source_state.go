package file

import (
	"fmt"
	"maps"
	"strconv"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/lighterdata/lighter/connectors/internal/seen"
	"github.com/lighterdata/lighter/protocol"
)

// A state remembers each file by itself, since times say nothing of what is new.
type state struct {
	Version int                  `json:"version"`
	Files   map[string]fileState `json:"files"`
	// Columns hold the values of those files, so that they need not be examined again.
	Columns []stateColumn `json:"columns,omitempty"`
	// Digests are the schemes of the files' hashes, by id, except the zero scheme.
	Digests map[string]seen.Scheme `json:"digests,omitempty"`
	// Protected is what [renameCheck] has learned from those files.
	Protected protectedCount `json:"protected,omitzero"`
}

type fileState struct {
	Version string `json:"version"`
	// Rows and Hash tell whether another version still starts with the rows that were sent.
	Rows int64  `json:"rows"`
	Hash string `json:"hash"`
	// Digest is the id of the scheme of Hash.
	Digest string `json:"digest,omitempty"`
}

type stateColumn struct {
	Name string        `json:"name"`
	Type protocol.Type `json:"type,omitzero"`
	// Repeats is as in [protocol.ColumnNote].
	Repeats string `json:"repeats,omitempty"`
}

// newState returns a state with the set's columns, in which no file has been read.
func (set *fileSet) newState() state {
	s := state{Files: map[string]fileState{}, Digests: map[string]seen.Scheme{}}
	for _, c := range set.columns {
		s.Columns = append(s.Columns, stateColumn{c.Name, c.Type, set.notes[c.Name].Repeats})
	}
	return s
}

// formatVersion is the oldest version of the format that can hold the state.
func (s *state) formatVersion() int {
	version := seen.Scheme{}.StateVersion()
	for _, scheme := range s.Digests {
		version = max(version, scheme.StateVersion())
	}
	return version
}

// addScheme returns the id under which the state now has the scheme.
func (s *state) addScheme(scheme seen.Scheme) string {
	if scheme.IsZero() {
		return ""
	}
	id := strconv.FormatUint(xxhash.Sum64(fmt.Appendf(nil, "%q %q", scheme.Columns, scheme.KeyID)), 36)
	s.Digests[id] = scheme
	return id
}

// tidied returns the state as it is saved: with its version, and without the schemes that no file has.
func (s *state) tidied() state {
	used := map[string]bool{}
	for _, f := range s.Files {
		used[f.Digest] = true
	}
	saved := *s
	saved.Digests = maps.Clone(s.Digests)
	maps.DeleteFunc(saved.Digests, func(id string, _ seen.Scheme) bool { return !used[id] })
	saved.Version = saved.formatVersion()
	return saved
}

// settleTime is how old a file must be for its time to tell it from the next
// version. It allows for times in whole seconds, and for clocks that differ.
const settleTime = time.Minute

// stamp returns a version that says nothing of the file's content, as an S3 ETag does.
// It is empty for a file that is too new, whose rows the next run must then compare.
func (f *input) stamp(listed time.Time) string {
	if f.root != nil || f.Written.IsZero() {
		return f.version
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
	return saved != "" && (saved == f.version || saved == f.stamp(time.Now()))
}
