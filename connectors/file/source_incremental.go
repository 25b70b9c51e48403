package file

import (
	"context"
	"maps"
	"math"
	"slices"

	"github.com/lighterdata/lighter/connectors/internal/seen"
	"github.com/lighterdata/lighter/protocol"
)

// An incrementalRead goes on from a saved state.
//
// An append sends each row once. An upsert leaves the destination as if it had applied
// all files, oldest first: once it has sent a row, it sends all newer files again.
type incrementalRead struct {
	*reading
	last, next state
	// changes holds, by file, what was found of those that the state does not have at their version.
	changes map[*input]*change
	// stale is the highest order of the files that an upsert must send again, wherever they stand.
	stale int64
	// order is the highest that a file has been given.
	order int64
	// lacksSpellings says that the files which were sent must be read again, to learn how they spell the key.
	lacksSpellings bool
}

func (r *reading) readIncrementally(ctx context.Context) (err error) {
	read := &incrementalRead{reading: r, next: r.newState(), changes: map[*input]*change{}}
	if err := r.req.Resume(&read.last); err != nil {
		return err
	}
	if read.last.Version > stateVersion {
		return protocol.CodeNewerFormat.Refusef("the saved state has format version %d, from a newer connector", read.last.Version).WithHint("upgrade Lighter")
	}
	if err := r.checkCanSeal(); err != nil {
		return err
	}
	read.last = r.unsealed(read.last)
	for column, spelling := range r.spellings {
		saved, isSaved := read.last.Spellings[column]
		maps.Copy(spelling, saved)
		read.lacksSpellings = read.lacksSpellings || !isSaved
	}
	if r.digester, err = seen.NewDigester(r.req); err != nil {
		return err
	}
	files, err := read.prepare(ctx)
	if err != nil {
		return err
	}
	if err := read.sendAll(ctx, files); err != nil {
		return err
	}
	for _, f := range r.unopened {
		read.later.files = append(read.later.files, f.name)
	}
	read.later.report(ctx)
	return r.out.Checkpoint(r.sealed(read.next.tidied()))
}

// prepare makes the state that holds before any row is sent, and returns the files that can be read, in order.
func (r *incrementalRead) prepare(ctx context.Context) ([]*input, error) {
	files := slices.Clone(r.set.files)
	if r.req.Dedup {
		files = oldestFirst(files)
	}
	if r.last.predatesOrder() {
		r.assumeOrder(files)
	}
	r.order = r.last.lastOrder()
	maps.Copy(r.next.Digests, r.last.Digests)
	if err := r.takeStateChecksums(ctx, files); err != nil {
		return nil, err
	}
	changed, err := r.findChanged(ctx, files)
	if err != nil {
		return nil, err
	}
	if r.next.Protected, err = r.checkProtection(ctx, &r.last, changed); err != nil {
		return nil, err
	}
	m, err := r.match(ctx, &r.last, changed)
	if err != nil {
		return nil, err
	}
	copies := map[*input]bool{}
	if !r.req.Dedup {
		if copies, err = m.findCopies(ctx, &r.last); err != nil {
			return nil, err
		}
		m.changes = slices.DeleteFunc(m.changes, func(c *change) bool { return copies[c.input] })
	}
	if !r.req.Dedup && r.cfg.OnEdit != onEditAppend {
		if err := m.checkEdits(ctx, &r.last); err != nil {
			return nil, err
		}
	}
	r.carryOver(m)
	r.forget(r.dropGone(m))
	for _, f := range files {
		if copies[f] {
			r.later.copies = append(r.later.copies, f.name)
		}
	}
	return slices.DeleteFunc(files, func(f *input) bool { return copies[f] || f.isUnreadable() }), nil
}

// assumeOrder takes the files of an older state as having been sent in order, so that an upgrade sends none again.
func (r *incrementalRead) assumeOrder(files []*input) {
	for i, f := range files {
		saved, known := r.last.Files[f.name]
		if known {
			saved.Order = int64(i + 1)
			r.last.Files[f.name] = saved
		}
	}
}

// findChanged returns the readable files that the state does not have at their version. The others go into the next state.
func (r *incrementalRead) findChanged(ctx context.Context, files []*input) (changed []*input, err error) {
	for _, f := range files {
		saved := r.last.Files[f.name]
		if f.isVersion(saved.Version) {
			r.next.Files[f.name] = saved
			continue
		}
		if err := r.examine(ctx, f); err != nil {
			return nil, err
		}
		if f.isUnreadable() {
			r.later.files = append(r.later.files, f.name)
		} else {
			changed = append(changed, f)
		}
	}
	return changed, nil
}

// carryOver puts each sent file into the next state: under the name that it has now, or among those that are gone.
func (r *incrementalRead) carryOver(m *matching) {
	for _, c := range m.changes {
		r.changes[c.input] = c
	}
	unreadable := map[string]bool{}
	for _, name := range r.later.files {
		unreadable[name] = true
	}
	isReplacedPart := m.isReplacedPart()
	for _, sent := range m.sent {
		sent.Version = ""
		switch {
		case sent.heir != nil:
			r.next.Files[sent.heir.name] = sent.fileState
		case !r.digester.Accepts(r.last.Digests[sent.Digest]) && !unreadable[sent.Name]:
			r.stale = max(r.stale, sent.Order) // its hashes cover what is now hidden, so they are forgotten
			if !r.req.Dedup && !isReplacedPart(sent) {
				r.next.Gone = append(r.next.Gone, sent.unhashed())
			}
		case sent.presence == justLost && unreadable[sent.Name]:
			r.next.Files[sent.Name] = sent.fileState
		case r.req.Dedup: // the files before it may have the keys that it no longer decides
			r.stale = max(r.stale, sent.Order)
		case isReplacedPart(sent) && r.cfg.OnEdit == onEditAppend:
		default:
			r.next.Gone = append(r.next.Gone, sent.goneFile)
		}
	}
	if r.givesOtherRecords() {
		r.stale = r.order
	}
}

// givesOtherRecords reports whether the rows that were sent would now come out otherwise, or with another column.
func (r *incrementalRead) givesOtherRecords() bool {
	for _, name := range r.req.Fill {
		wasInFiles := slices.ContainsFunc(r.last.Columns, func(c stateColumn) bool { return c.Name == name })
		isInSentFolders := slices.ContainsFunc(r.set.files, func(f *input) bool {
			return r.last.Files[f.name].Rows > 0 && slices.ContainsFunc(f.folders, func(v folderValue) bool { return v.key == name })
		})
		if wasInFiles || isInSentFolders || name == r.cfg.FileColumn {
			return true
		}
	}
	return r.last.Settings != "" && r.last.Settings != r.next.Settings
}

func (r *incrementalRead) sendAll(ctx context.Context, files []*input) error {
	unsaved := progress{hashBytes: r.next.hashBytes()}
	applied := r.stale // the order of the newest file that an upsert has in place
	canSave := !slices.ContainsFunc(files, r.wasPassedOver)
	firstSaved := r.firstCheckpointPlace(files)
	for i, f := range files {
		saved := r.next.Files[f.name]
		skip := saved.Rows
		isOutOfPlace := r.req.Dedup && saved.Rows > 0 && (saved.Order <= applied || r.hasNewNameInRows(f))
		switch {
		case isOutOfPlace:
			skip = 0
		case r.wasPassedOver(f):
			skip = math.MaxInt64
		case r.lacksSpellings && f.isLooseCSV():
		case r.changes[f] == nil && r.digester.Accepts(r.last.Digests[saved.Digest]):
			applied = appliedAfter(applied, saved)
			continue
		}
		if canSave && i >= firstSaved && unsaved.worthACheckpoint(len(r.next.Files)+len(r.next.Gone)) && r.out.WantsCheckpoint() {
			if err := r.out.Checkpoint(r.sealed(r.next.tidied())); err != nil {
				return err
			}
			unsaved = progress{hashBytes: r.next.hashBytes()}
		}
		if err := r.send(ctx, f, skip); err != nil {
			return err
		}
		if r.next.Files[f.name].Rows > skip { // only such a checkpoint shows which files are still out of place
			unsaved.files++
			unsaved.bytes += f.Size
		}
		applied = appliedAfter(applied, r.next.Files[f.name])
	}
	return nil
}

// firstCheckpointPlace returns the place of the first file that may follow a checkpoint. A history gets none
// until all files that were sent before are back in place, or it would take the rows of an older one for changes.
func (r *incrementalRead) firstCheckpointPlace(files []*input) (place int) {
	for i, f := range files {
		if r.req.Versions && r.next.Files[f.name].Rows > 0 {
			place = i + 1
		}
	}
	return place
}

func appliedAfter(applied int64, f fileState) int64 {
	if f.Rows == 0 {
		return applied
	}
	return max(applied, f.Order)
}

// hasNewNameInRows reports whether the file was moved, and its rows hold its name or the values of its folders.
func (r *incrementalRead) hasNewNameInRows(f *input) bool {
	c := r.changes[f]
	if c == nil || c.continues == nil || c.continues.Name == f.name {
		return false
	}
	return r.cfg.FileColumn != "" || !slices.Equal(f.folders, folderValues(c.continues.Name))
}

// wasPassedOver reports whether an older release skipped this rotated or zipped file. It may have appended its rows under their first name.
func (r *incrementalRead) wasPassedOver(f *input) bool {
	c := r.changes[f]
	wasSkipped := isRotated(f.name) || f.member != nil
	return r.last.predatesOrder() && r.isFolder && !r.req.Dedup && c != nil && c.continues == nil && wasSkipped
}

// send sends the file's rows after the first skip, and notes that in the next state.
func (r *incrementalRead) send(ctx context.Context, f *input, skip int64) error {
	if err := r.examine(ctx, f); err != nil {
		return err
	}
	sent, err := r.sendFile(ctx, f, skip)
	if err != nil {
		return r.about(f, err)
	}
	sent.Digest = r.next.addScheme(r.digester.Scheme)
	sent.Order = r.next.Files[f.name].Order
	if sent.Rows > skip || sent.Order == 0 {
		r.order++
		sent.Order = r.order
	}
	r.next.put(f.name, sent)
	return nil
}

// progress is what has been sent since the last checkpoint.
type progress struct {
	files int
	bytes int64
	// hashBytes is [state.hashBytes] at that checkpoint.
	hashBytes int64
}

// worthACheckpoint weighs the progress against the cost of a state, which lists every file and many rows.
func (p progress) worthACheckpoint(filesInState int) bool {
	const filesForOne, bytesForEach = 10, 4 << 10
	const freeHashBytes, bytesForEachHashByte = 256 << 10, 16
	outweighsFiles := filesInState <= 100 || p.files > filesInState/filesForOne || p.bytes > int64(filesInState)*bytesForEach
	outweighsHashes := p.hashBytes <= freeHashBytes || p.bytes > p.hashBytes*bytesForEachHashByte
	return p.files > 0 && outweighsFiles && outweighsHashes
}
