package httpsource

import (
	"github.com/lighterdata/lighter/connectors/internal/seen"
	"github.com/lighterdata/lighter/protocol"
)

// A parentage says how far each parent of an incremental child stream has been read.
type parentage struct {
	// met are those that this run has come to, and read are those of them that answered.
	met, read seen.Set
	// away holds the position that a parent resumes at, if the last run did not find it.
	away map[uint64]int64
}

func newParentage(away []sentRecord) parentage {
	p := parentage{met: seen.Set{}, read: seen.Set{}, away: map[uint64]int64{}}
	for _, parent := range away {
		p.away[parent.hash] = parent.position
	}
	return p
}

// enter notes a parent. It reports whether this run meets it for the first time, and if so where it resumes.
func (p *progress) enter(parent []byte) (first bool, since int64, err error) {
	id, earlierID := p.digester.Seal(hash(parent)), p.earlierDigester.Seal(hash(parent))
	if p.parents.met.Has(id) {
		return false, 0, nil
	}
	if !p.parents.met.Add(id) {
		return false, 0, protocol.Configf("it has more than %d parents, which is the limit for an incremental stream", seen.Max).
			WithHint("narrow its parent, or sync it in mode overwrite, which keeps only the records that the API still has")
	}
	p.parents.read.Add(id)
	since, wasAway := p.parents.away[earlierID]
	switch {
	case p.before.Parents.Has(earlierID):
		return true, p.since, nil
	case wasAway:
		return true, since, nil
	}
	return true, unbounded, nil
}

// leave takes back the entry of a parent that did not answer, so that the cursor does not move on without it.
func (p *progress) leave(parent []byte) {
	delete(p.parents.read, p.digester.Seal(hash(parent)))
}

// awayParents returns those that were once read but not by this run. An upsert just reads them from the start.
func (p *progress) awayParents() (away []sentRecord) {
	if p.dedup || p.before.Digest.KeyID != p.digester.KeyID {
		return nil
	}
	for id, since := range p.parents.away {
		if !p.parents.read.Has(id) {
			away = append(away, sentRecord{since, id})
		}
	}
	for id := range p.before.Parents {
		if !p.parents.read.Has(id) {
			away = append(away, sentRecord{p.since, id})
		}
	}
	away, _ = newest(away, seen.Max)
	return away
}
