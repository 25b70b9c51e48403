package httpsource

import (
	"slices"

	"github.com/lighterdata/lighter/connectors/internal/seen"
)

const (
	// witnessesOfAKind is how many of the newest records a state describes, and how many of the others.
	witnessesOfAKind = 16
	// maxWitnessFields is the most fields that are kept of each.
	maxWitnessFields = 48
)

// witnesses are a few records that have been read. An API that still has them serves the same data.
type witnesses struct {
	// Newest have the highest cursors. Spread have the lowest ids, which makes them a random sample.
	Newest []witness `json:"newest,omitempty"`
	Spread []witness `json:"spread,omitempty"`
}

type witness struct {
	// ID is a digest of the record's key, or with no key, of its position.
	ID       uint64       `json:"id,string"`
	Position int64        `json:"position,string"`
	Fields   fieldDigests `json:"fields"`
	// record is set if this run has met it.
	record []byte
}

// fieldDigests has for each field a digest of its path in the upper half, and one of its value in the lower.
type fieldDigests = seen.Set

func pathOf(field uint64) uint32 { return uint32(field >> 32) }

func digestFields(d *seen.Digester, record []byte) (digests []uint64) {
	for _, f := range appendFields(nil, d, record) {
		digests = append(digests, f.path<<32|d.Seal(f.value)>>32)
	}
	slices.Sort(digests)
	return digests
}

// differingPaths returns the paths that both records have, with other values.
func differingPaths(was fieldDigests, now []uint64) (paths []uint32) {
	for field := range was {
		hasPath := slices.ContainsFunc(now, func(other uint64) bool { return pathOf(other) == pathOf(field) })
		if hasPath && !slices.Contains(now, field) {
			paths = append(paths, pathOf(field))
		}
	}
	return paths
}

func firstFields(digests []uint64) fieldDigests {
	fields := fieldDigests{}
	for _, field := range digests[:min(len(digests), maxWitnessFields)] {
		fields.Add(field)
	}
	return fields
}

func (p *progress) witnessID(d *seen.Digester, record []byte, position int64) uint64 {
	if p.stream.Key == nil {
		return d.Seal(combine(0, uint64(position)))
	}
	return d.Seal(p.hashKey(record))
}

func (w *witnesses) byID() map[uint64]witness {
	all := map[uint64]witness{}
	for _, one := range slices.Concat(w.Spread, w.Newest) {
		all[one.ID] = one
	}
	return all
}

// offer makes a witness of a record if it ranks high enough, or is a version of one.
func (w *witnesses) offer(id uint64, position int64, record []byte) {
	offered := witness{ID: id, Position: position, record: record}
	w.Newest = keepBest(w.Newest, &offered, func(a, b *witness) bool { return a.Position > b.Position })
	w.Spread = keepBest(w.Spread, &offered, func(a, b *witness) bool { return a.ID < b.ID })
}

func keepBest(kept []witness, offered *witness, outranks func(a, b *witness) bool) []witness {
	var place *witness
	for i := range kept {
		if kept[i].ID == offered.ID {
			place = &kept[i]
			break
		}
		if place == nil || outranks(place, &kept[i]) {
			place = &kept[i]
		}
	}
	switch {
	case place != nil && place.ID == offered.ID:
	case len(kept) < witnessesOfAKind:
		kept = append(kept, witness{})
		place = &kept[len(kept)-1]
	case !outranks(offered, place):
		return kept
	}
	*place = witness{ID: offered.ID, Position: offered.Position, record: append(place.record[:0], offered.record...)}
	return kept
}

// digest describes the records that this run has met.
func (w *witnesses) digest(d *seen.Digester) {
	for _, kind := range [][]witness{w.Newest, w.Spread} {
		for i := range kind {
			if kind[i].record != nil {
				kind[i].Fields = firstFields(digestFields(d, kind[i].record))
			}
		}
	}
}

// dropUnmet lets go of those from a position on that a whole read has not met.
func (w *witnesses) dropUnmet(since int64) {
	isGone := func(one witness) bool { return one.Position >= since && one.record == nil }
	w.Newest = slices.DeleteFunc(w.Newest, isGone)
	w.Spread = slices.DeleteFunc(w.Spread, isGone)
}

// noteWitness offers a record that has a cursor to the next state's witnesses.
func (p *progress) noteWitness(record []byte, position int64) {
	id := p.witnessID(p.digester, record, position)
	if p.awaited[id] {
		p.awaited = nil
	}
	p.witnesses.offer(id, position, record)
}
