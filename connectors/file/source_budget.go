package file

import (
	"cmp"
	"regexp"
	"slices"
)

// A state has the hash of every row of the files that were sent last, within a budget. Of some more it has a sample.

const (
	// mostHashedRows makes 900 kB of state, which each run reads and saves.
	mostHashedRows  = 100_000
	mostHashedFiles = 10_000

	// mostSampledFiles is how many of the files that were sent last keep at least sampledRows hashes.
	mostSampledFiles = 1000
	sampledRows      = 10
)

// A budget counts the rows that have claimed room.
type budget struct{ rows int64 }

// take reports whether all rows of a file fit. One that could never fit takes nothing.
func (b *budget) take(rows int64) bool {
	if rows > mostHashedRows {
		return false
	}
	b.rows += rows
	return b.rows <= mostHashedRows
}

// hasAllRows reports whether the state has the hash of each row.
func (f *fileState) hasAllRows() bool { return int64(f.RowHashes.len()) == f.Rows }

// put adds a file. It keeps the hashes in memory within twice the budget, however far off the next checkpoint is.
func (s *state) put(name string, f fileState) {
	s.Files[name] = f
	s.addedHashes += f.RowHashes.len()
	if s.addedHashes > mostHashedRows {
		s.fitBudget()
	}
}

// A claim is a file that wants room in the budget.
type claim struct {
	*fileState
	priority priority
}

// A priority says how likely a file's hashes are to be needed. The lowest gets room first.
type priority int

const (
	// mayBeReplaced is the last content of a name. A replacement cannot go on without its hashes.
	mayBeReplaced priority = iota
	// seldomReplaced is the same, for a [serialName].
	seldomReplaced
	alreadyReplaced
)

// serialName matches a name with five digits or more, as a date, a part's number or a UUID has.
var serialName = regexp.MustCompile(`([0-9][^0-9]*){5}`)

func priorityOf(name string, isSuperseded bool) priority {
	switch {
	case isSuperseded:
		return alreadyReplaced
	case serialName.MatchString(name):
		return seldomReplaced
	}
	return mayBeReplaced
}

// compare puts the newest first, within one priority.
func (c claim) compare(other claim) int {
	return cmp.Or(cmp.Compare(c.priority, other.priority), cmp.Compare(other.Order, c.Order))
}

// fitBudget drops the hashes for which there is no room.
func (s *state) fitBudget() {
	s.addedHashes = 0
	s.markSuperseded()
	var claims []claim
	present := map[string]*fileState{}
	for name, f := range s.Files {
		if f.RowHashes != "" {
			present[name] = &f
			claims = append(claims, claim{&f, priorityOf(name, false)})
		}
	}
	for i := range s.Gone {
		if gone := &s.Gone[i]; gone.RowHashes != "" {
			claims = append(claims, claim{&gone.fileState, priorityOf(gone.Name, gone.Superseded)})
		}
	}
	slices.SortFunc(claims, claim.compare)
	var room budget
	for i, c := range claims {
		switch {
		case i < mostHashedFiles && room.take(c.Rows):
		case i < mostSampledFiles:
			c.RowHashes = c.RowHashes.sample(sampledRows)
		default:
			c.RowHashes, c.Header, c.TopColumns = "", "", ""
		}
	}
	for name, f := range present {
		s.Files[name] = *f
	}
}

// markSuperseded marks the gone files whose names now have other rows.
func (s *state) markSuperseded() {
	if len(s.Gone) == 0 {
		return
	}
	taken := map[string]bool{}
	for name, f := range s.Files {
		if f.Rows > 0 {
			taken[uncompressedName(name)] = true
		}
	}
	for i, gone := range s.Gone {
		s.Gone[i].Superseded = gone.Superseded || taken[uncompressedName(gone.Name)]
	}
}

// hashBytes returns how much of the state is lists of hashes.
func (s *state) hashBytes() (size int64) {
	for _, f := range s.Files {
		size += int64(len(f.RowHashes))
	}
	for _, f := range s.Gone {
		size += int64(len(f.RowHashes))
	}
	for _, batch := range s.Forgotten.Batches {
		size += int64(len(batch.Hashes))
	}
	return size
}
