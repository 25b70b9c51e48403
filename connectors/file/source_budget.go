package file

import (
	"cmp"
	"regexp"
	"slices"
)

// A state has the hash of every row of the files that were sent last, within a budget. Of some more it has a sample.

const (
	// mostHashedRows makes 4.5 MB of state.
	mostHashedRows  = 500_000
	mostHashedFiles = 10_000
	// mostSerialRows is the part of the budget that files with serial names may take.
	// They are seldom replaced, and each run has to read and save all hashes.
	mostSerialRows = 50_000

	// mostSampledFiles is how many of the files that were sent last keep at least sampledRows hashes.
	mostSampledFiles = 1000
	sampledRows      = 10
)

// serialName matches a name with five digits or more, as a date, a part's number or a UUID has.
var serialName = regexp.MustCompile(`([0-9][^0-9]*){5}`)

// A budget counts the rows that have claimed room.
type budget struct{ rows, serialRows int64 }

// take reports whether all rows of the file fit. One that could never fit takes nothing.
func (b *budget) take(c claim) bool {
	if c.Rows > mostRowsOf(c.name) {
		return false
	}
	if serialName.MatchString(c.name) {
		b.serialRows += c.Rows
		if b.serialRows > mostSerialRows {
			return false
		}
	}
	b.rows += c.Rows
	return b.rows <= mostHashedRows
}

// mostRowsOf returns how many rows of such a file a state can hold.
func mostRowsOf(name string) int64 {
	if serialName.MatchString(name) {
		return mostSerialRows
	}
	return mostHashedRows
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
	name       string
	superseded bool
}

// compare puts the last content of each name first, since a replacement cannot go on without that, and then the newest.
func (c claim) compare(other claim) int {
	switch {
	case c.superseded == other.superseded:
		return cmp.Compare(other.Order, c.Order)
	case c.superseded:
		return 1
	}
	return -1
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
			claims = append(claims, claim{fileState: &f, name: name})
		}
	}
	for i := range s.Gone {
		if gone := &s.Gone[i]; gone.RowHashes != "" {
			claims = append(claims, claim{&gone.fileState, gone.Name, gone.Superseded})
		}
	}
	slices.SortFunc(claims, claim.compare)
	var room budget
	for i, c := range claims {
		switch {
		case i < mostHashedFiles && room.take(c):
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
