package file

import (
	"context"
	"maps"
	"path"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/lighterdata/lighter/connectors/internal/seen"
)

// A gone file for which the state has no room leaves two hashes: one of its name, and one of its stem and first row.
// They cannot show which of its rows are new, so they stop an append when it comes back. In the end only a time is left.

const (
	// A state has room for maxFiles, and files that are gone take what is left. It keeps at least leastGone of those.
	leastGone = 10_000
	// mostForgotten makes 9 MB of state.
	mostForgotten   = 500_000
	filesInOneBatch = 10_000
)

// forgotten is what is left of the gone files that [state.Gone] does not have.
type forgotten struct {
	// Batches are oldest first.
	Batches []forgottenBatch `json:"batches,omitempty"`
	// Until is the latest time of the files whose batches were dropped too, in Unix microseconds.
	Until int64 `json:"until,omitempty"`
}

type forgottenBatch struct {
	// Digest is the id of the scheme of the files' heads.
	Digest string   `json:"digest,omitempty"`
	Files  int      `json:"files"`
	Hashes hashList `json:"hashes"`
	// Until is the latest of the files' times.
	Until int64 `json:"until"`
}

func (r *reading) hashOfName(name string) uint64 {
	return shortHash(xxhash.Sum64String(r.sealedName(uncompressedName(name))))
}

func (r *reading) hashOfStart(name, head string) uint64 {
	return shortHash(xxhash.Sum64String(r.sealedName(stemOf(name)) + "\x00" + head))
}

// dropGone returns the gone files that the next state does not keep: the oldest for an append, and all for an upsert.
func (r *incrementalRead) dropGone(m *matching) (dropped []goneFile) {
	if !r.req.Dedup {
		room := max(maxFiles-len(r.set.files), leastGone)
		excess := max(len(r.next.Gone)-room, 0)
		dropped, r.next.Gone = r.next.Gone[:excess], r.next.Gone[excess:]
		return dropped
	}
	isRewritten := map[string]bool{}
	for _, c := range m.changes {
		isRewritten[c.name] = true
	}
	dropped = slices.Clone(r.last.Gone)
	for _, sent := range m.sent {
		if sent.heir == nil && !isRewritten[sent.Name] {
			dropped = append(dropped, sent.goneFile)
		}
	}
	return dropped
}

// forget makes the next state's [forgotten], with those files added.
func (r *incrementalRead) forget(dropped []goneFile) {
	next := &r.next.Forgotten
	next.Until = r.last.Forgotten.Until
	for _, batch := range r.last.Forgotten.Batches {
		if r.digester.Accepts(r.last.Digests[batch.Digest]) {
			next.Batches = append(next.Batches, batch)
		} else { // its hashes cover what is now hidden
			next.Until = max(next.Until, batch.Until)
		}
	}
	byScheme := groupBy(dropped, r.schemeToForget)
	for _, scheme := range slices.Sorted(maps.Keys(byScheme)) {
		for files := range slices.Chunk(byScheme[scheme], filesInOneBatch) {
			next.add(r.newBatch(scheme, files))
		}
	}
	next.dropOldest()
}

// schemeToForget returns the id of the file's scheme, or of the present one if nothing of its rows may be kept.
func (r *incrementalRead) schemeToForget(gone goneFile) string {
	if r.digester.Accepts(r.last.Digests[gone.Digest]) {
		return gone.Digest
	}
	return r.next.addScheme(r.digester.Scheme)
}

func (r *incrementalRead) newBatch(scheme string, files []goneFile) forgottenBatch {
	batch := forgottenBatch{Digest: scheme, Files: len(files)}
	var hashes []byte
	for _, gone := range files {
		if !gone.Superseded && !isRotated(gone.Name) {
			hashes = appendHash(hashes, r.hashOfName(gone.Name))
		}
		if gone.Head != "" && gone.Digest == scheme {
			hashes = appendHash(hashes, r.hashOfStart(gone.Name, gone.Head))
		}
		if gone.Time <= r.opened.UnixMicro() { // a wrong clock must not stop all later files
			batch.Until = max(batch.Until, gone.Time)
		}
	}
	batch.Hashes = hashList(hashes)
	return batch
}

// add joins the batch to the last of its scheme, if that has room.
func (f *forgotten) add(batch forgottenBatch) {
	for i, last := range slices.Backward(f.Batches) {
		if last.Digest != batch.Digest {
			continue
		}
		if last.Files+batch.Files > filesInOneBatch {
			break
		}
		f.Batches[i] = forgottenBatch{last.Digest, last.Files + batch.Files, last.Hashes + batch.Hashes, max(last.Until, batch.Until)}
		return
	}
	f.Batches = append(f.Batches, batch)
}

func (f *forgotten) dropOldest() {
	files := 0
	for _, batch := range f.Batches {
		files += batch.Files
	}
	for files > mostForgotten {
		files -= f.Batches[0].Files
		f.Until = max(f.Until, f.Batches[0].Until)
		f.Batches = f.Batches[1:]
	}
}

// checkForgotten fails if a file that seems new may be a forgotten one.
func (m *matching) checkForgotten(ctx context.Context, last *state) error {
	seemNew := slices.DeleteFunc(slices.Clone(m.changes), func(c *change) bool { return c.continues != nil })
	for _, c := range seemNew {
		if last.Forgotten.Until != 0 && c.Written.UnixMicro() <= last.Forgotten.Until {
			return m.refuseEdit("%s is as old as loaded files that have been forgotten, so its rows may be repeated", m.urlOf(c.input))
		}
	}
	byScheme := groupBy(last.Forgotten.Batches, func(b forgottenBatch) string { return b.Digest })
	for scheme, batches := range byScheme {
		byHash, err := m.forgottenHashes(ctx, seemNew, last.Digests[scheme], latestOf(batches))
		if err != nil {
			return err
		}
		for _, batch := range batches {
			for hash := range batch.Hashes.all() {
				if c := byHash[hash]; c != nil {
					return m.refuseEdit("%s has the name of a loaded file that went long ago or during an upsert, so its rows may be repeated", m.urlOf(c.input))
				}
			}
		}
	}
	return nil
}

func latestOf(batches []forgottenBatch) (until int64) {
	for _, batch := range batches {
		until = max(until, batch.Until)
	}
	return until
}

// forgottenHashes returns the changes by the hashes that they would have left, had they been forgotten under the scheme, by that time.
func (m *matching) forgottenHashes(ctx context.Context, changes []*change, scheme seen.Scheme, until int64) (map[uint64]*change, error) {
	digester, keyErr := m.digester.Earlier(scheme, m.set.id, m.req)
	byHash := map[uint64]*change{}
	for _, c := range changes {
		if m.namesakes[uncompressedName(c.name)] == nil {
			byHash[m.hashOfName(c.name)] = c
		}
		// The exports in a folder for each day may well start alike.
		mayBeNextOfSeries := digits.MatchString(path.Dir(c.name)) && c.Written.UnixMicro() > until
		if keyErr != nil || mayBeNextOfSeries {
			continue
		}
		head, err := m.head(ctx, c.input, digester)
		if err != nil {
			return nil, m.about(c.input, err)
		}
		byHash[m.hashOfStart(c.name, head)] = c
	}
	return byHash, nil
}
