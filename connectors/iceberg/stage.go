package iceberg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/iceberg-go"

	"github.com/lighterdata/lighter/connectors/iceberg/internal/rest"
	"github.com/lighterdata/lighter/connectors/iceberg/internal/table"
	"github.com/lighterdata/lighter/connectors/internal/schema"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// A stage is a property of its stream's table. Its splits are data files in one batch, each split
// with a document that lists them. So workers add splits with no commit, and do not wait for each other.
type stage struct {
	Version   int          `json:"version"`
	Signature string       `json:"signature"`
	Round     string       `json:"round"`
	Opened    time.Time    `json:"opened"`
	Batch     *table.Batch `json:"batch"`
	// LayoutDigest stands for the layout of its files.
	LayoutDigest string `json:"form"`
	// Kept has, for each split that an earlier round wrote, that round.
	Kept map[int]string `json:"kept,omitempty"`
}

// A storedSplit is the document of a durable split.
type storedSplit struct {
	Version int            `json:"version"`
	Split   protocol.Split `json:"split"`
	// Files is as from [table.Layout.EncodeFiles].
	Files []byte `json:"files,omitempty"`
}

// stageOf returns nil if the table has none. The table may be nil.
func stageOf(t *table.Table) (st *stage, err error) {
	if t != nil {
		err = decode(t, []byte(t.Properties[stageProperty]), &st)
	}
	return st, err
}

func (st *stage) hasExpired() bool { return time.Since(st.Opened) > sdk.StageLifetime }

func (st *stage) documentName(id int) string {
	return fmt.Sprintf("split-%s-%d", cmp.Or(st.Kept[id], st.Round), id)
}

func (s *stream) layoutDigest(p *plan) string {
	return schema.Digest(encode(p.Schema.Fields()), encode(p.Spec), encode(p.names), fmt.Sprint(s.Replace, s.Dedup, s.cfg.Strict))[:32]
}

// readSplit returns nil if the stage lacks it.
func (st *stage) readSplit(ctx context.Context, t *table.Table, id int) (stored *storedSplit, err error) {
	text, err := t.Get(ctx, t.DocumentURL(st.Batch, st.documentName(id)))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err == nil {
		err = decode(t, text, &stored)
	}
	return stored, err
}

// splitIDs has only those of earlier rounds if the bucket may not be listed, as in S3 Tables.
func (st *stage) splitIDs(ctx context.Context, t *table.Table) ([]int, error) {
	ids := slices.Collect(maps.Keys(st.Kept))
	prefix := t.DocumentURL(st.Batch, "split-"+st.Round+"-")
	urls, err := t.List(ctx, prefix)
	if err != nil && protocol.AsFailure(err).Kind != protocol.ConfigError {
		return nil, err
	}
	for _, url := range urls {
		if id, err := strconv.Atoi(strings.TrimPrefix(url, prefix)); err == nil {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids, nil
}

// Stages implements [sdk.Stager].
func (d *destination) Stages(ctx context.Context, connection string) ([]protocol.Stage, error) {
	st, err := d.loadState(ctx, connection)
	if err != nil {
		return nil, err
	}
	stages := make([]protocol.Stage, len(st.Entries))
	err = inParallel(len(stages), func(i int) error {
		found, t, err := d.loadStatus(ctx, connection, st.Entries[i])
		if err != nil || !found.intact {
			return err
		}
		stages[i], err = describeStage(ctx, t)
		stages[i].Stream = st.Entries[i].Stream
		return err
	})
	return slices.DeleteFunc(stages, func(s protocol.Stage) bool { return s.Round == "" }), err
}

func describeStage(ctx context.Context, t *table.Table) (described protocol.Stage, err error) {
	st, err := stageOf(t)
	if st == nil || err != nil {
		return described, err
	}
	described.Signature, described.Round = st.Signature, st.Round
	ids, err := st.splitIDs(ctx, t)
	if err != nil {
		return described, err
	}
	for _, id := range ids {
		stored, err := st.readSplit(ctx, t, id)
		if err != nil {
			return described, err
		}
		if stored != nil {
			described.Splits = append(described.Splits, stored.Split)
		}
	}
	return described, nil
}

// DropStage implements [sdk.Stager].
func (d *destination) DropStage(ctx context.Context, connection string, id protocol.StreamID) error {
	streams, err := d.findStreams(ctx, &sdk.Load{Connection: connection, Streams: []*sdk.Target{{ID: id}}})
	if err != nil {
		return err
	}
	s := streams[0]
	place, err := s.place()
	if err != nil || place.Owner != s.self() || s.table.Properties[stageProperty] == "" {
		return err
	}
	st, err := d.loadState(ctx, connection)
	if err != nil {
		return err
	}
	if err := s.replayJournal(ctx, st.find(id)); err != nil {
		return err
	}
	return s.replaceStage(ctx, "")
}

// replaceStage sets the property in a change with no rows. A publish that is still on its way then fails, so the stage's files can be deleted.
func (s *stream) replaceStage(ctx context.Context, property string) error {
	b, err := s.newBatch()
	if err != nil {
		return err
	}
	c := &change{stream: s, batch: b, properties: map[string]string{stageProperty: property}}
	return c.apply(ctx)
}

// OpenStage implements [sdk.Stager].
func (d *destination) OpenStage(ctx context.Context, load *sdk.Load, asked protocol.Stage) ([]protocol.Split, error) {
	streams, err := d.openStreams(ctx, load)
	if err != nil {
		return nil, err
	}
	kept, err := streams[0].openStage(ctx, asked)
	return kept, streams[0].Fail(err)
}

func (s *stream) openStage(ctx context.Context, asked protocol.Stage) (kept []protocol.Split, err error) {
	p, err := s.prepareTable(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := s.register(ctx, s.connection, []*stream{s}); err != nil {
		return nil, err
	}
	next := &stage{Version: formatVersion, Signature: asked.Signature, Round: asked.Round, Opened: time.Now().UTC(), LayoutDigest: s.layoutDigest(p)}
	former, err := stageOf(s.table)
	if err != nil {
		return nil, err
	}
	if former == nil {
		return nil, s.createStage(ctx, next)
	}
	next.Batch, next.Kept = former.Batch, map[int]string{}
	keptFiles := map[string]bool{}
	if former.Signature != next.Signature || former.LayoutDigest != next.LayoutDigest || former.hasExpired() {
		asked.Splits = nil
	}
	for _, split := range asked.Splits {
		stored, files, err := s.completeSplit(ctx, former, p, split)
		if err != nil {
			return nil, err
		}
		if stored == nil {
			continue
		}
		kept = append(kept, stored.Split)
		next.Kept[split.ID] = cmp.Or(former.Kept[split.ID], former.Round)
		keptFiles[s.table.DocumentURL(next.Batch, next.documentName(split.ID))] = true
		for _, f := range files {
			keptFiles[f.FilePath()] = true
		}
	}
	if err := s.replaceStage(ctx, encode(next)); err != nil {
		return nil, err
	}
	s.warnOnce(ctx, "remove the splits that are read again", s.table.Prune(ctx, next.Batch, keptFiles))
	return kept, nil
}

func (s *stream) createStage(ctx context.Context, st *stage) error {
	return s.table.Update(ctx, func() (commit *rest.Commit, err error) {
		st.Batch, err = s.newBatch()
		commit = s.table.NewCommit()
		commit.SetProperties(map[string]string{stageProperty: encode(st)})
		return commit, err
	})
}

// completeSplit returns nil unless the stage has that version of the split, with all its files.
func (s *stream) completeSplit(ctx context.Context, st *stage, p *plan, split protocol.Split) (*storedSplit, []iceberg.DataFile, error) {
	stored, err := st.readSplit(ctx, s.table, split.ID)
	if stored == nil || err != nil || stored.Split.Version != split.Version || encode(stored.Split.Range) != encode(split.Range) {
		return nil, nil, err
	}
	files, err := p.DecodeFiles(stored.Files)
	if err != nil {
		return nil, nil, err
	}
	for _, f := range files {
		err := s.table.Stat(ctx, f.FilePath())
		if errors.Is(err, fs.ErrNotExist) {
			return nil, nil, nil
		}
		if err != nil {
			return nil, nil, err
		}
	}
	return stored, files, nil
}

// stageIn returns the table's stage and the plan of its files, if it is in that round.
func (s *stream) stageIn(round string) (*stage, *plan, error) {
	st, err := stageOf(s.table)
	if err != nil {
		return nil, nil, err
	}
	if st == nil || st.Round != round {
		return nil, nil, sdk.ErrStageMoved
	}
	p, err := s.makePlan()
	if err == nil && s.layoutDigest(p) != st.LayoutDigest {
		err = sdk.ErrStageMoved
	}
	return st, p, err
}
