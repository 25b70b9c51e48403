package table

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/apache/iceberg-go"

	"github.com/lighterdata/lighter/connectors/iceberg/internal/rest"
)

const (
	// maxExpired is the most snapshots that go at once.
	maxExpired = 500
	// Expiry waits until the oldest snapshot is overdue by one part in expirySlack of the retention, so that it takes many at once.
	expirySlack = 24
)

// Expire removes our own snapshots that have not been the current one for as long as retention,
// and then those of our own files that only they had. A snapshot with a tag or a branch stays,
// and so does one that the table's own settings keep.
func (t *Table) Expire(ctx context.Context, retention time.Duration) error {
	retention = max(retention, time.Duration(t.setting("history.expire.max-snapshot-age-ms"))*time.Millisecond)
	if t.Properties["gc.enabled"] == "false" || len(t.dueForExpiry(retention+retention/expirySlack)) == 0 {
		return nil
	}
	expired := t.dueForExpiry(retention)
	err := t.Update(ctx, func() (*rest.Commit, error) {
		due := map[int64]bool{}
		for _, s := range t.dueForExpiry(retention) {
			due[s.ID] = true
		}
		commit := t.NewCommit()
		commit.RemoveSnapshots(slices.DeleteFunc(slices.Clone(expired), func(s *rest.Snapshot) bool { return !due[s.ID] }))
		return commit, nil
	})
	if err != nil {
		return err
	}
	expired = slices.DeleteFunc(expired, func(s *rest.Snapshot) bool { return t.Snapshot(s.ID) != nil })
	if len(expired) == 0 {
		return nil
	}
	unused, err := t.filesOnlyIn(ctx, expired)
	if err != nil {
		return err
	}
	return t.remove(ctx, unused.list())
}

// setting returns a property that is a number, or 0. It is cut to what a duration in milliseconds can be.
func (t *Table) setting(name string) int64 {
	n, _ := strconv.ParseInt(t.Properties[name], 10, 42)
	return n
}

// dueForExpiry returns the oldest first.
func (t *Table) dueForExpiry(retention time.Duration) (due []*rest.Snapshot) {
	pinned := map[int64]bool{t.CurrentID: true}
	for _, ref := range t.Refs {
		pinned[ref.SnapshotID] = true
	}
	snapshots := slices.SortedFunc(slices.Values(t.Snapshots), func(a, b *rest.Snapshot) int { return cmp.Compare(a.Sequence, b.Sequence) })
	kept := max(int(t.setting("history.expire.min-snapshots-to-keep")), 1)
	for i := 0; i+kept < len(snapshots) && len(due) < maxExpired; i++ {
		s, superseded := snapshots[i], time.UnixMilli(snapshots[i+1].Timestamp)
		if s.Summary[summaryBatch] != "" && !pinned[s.ID] && time.Since(superseded) >= retention {
			due = append(due, s)
		}
	}
	return due
}

// filesOnlyIn returns the files that the expired snapshots had and no other has.
func (t *Table) filesOnlyIn(ctx context.Context, expired []*rest.Snapshot) (urlSet, error) {
	dead, err := t.manifestsOf(ctx, expired)
	if err != nil {
		return nil, err
	}
	live, err := t.manifestsOf(ctx, t.mayShareFilesWith(expired))
	if err != nil {
		return nil, err
	}
	unused := urlSet{}
	for _, s := range expired {
		unused[s.ManifestList] = true
	}
	for url, m := range dead {
		if live[url] != nil {
			continue
		}
		unused[url] = true
		err := t.eachEntry(ctx, m, func(e iceberg.ManifestEntry) error {
			unused[e.DataFile().FilePath()] = true
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	for _, m := range live {
		if err := t.eachEntry(ctx, m, unused.dropEntry); err != nil {
			return nil, err
		}
	}
	return unused, nil
}

// mayShareFilesWith returns snapshots that between them have every file of the expired ones which any snapshot has.
// It leaves out a later snapshot of ours whose parent stays, since that can have such a file only from its parent.
func (t *Table) mayShareFilesWith(expired []*rest.Snapshot) (sharing []*rest.Snapshot) {
	stays := map[int64]bool{}
	for _, s := range t.Snapshots {
		stays[s.ID] = true
	}
	newest := expired[len(expired)-1].Sequence
	for _, s := range t.Snapshots {
		onlyInherits := s.Summary[summaryBatch] != "" && s.Sequence > newest && s.ParentID != nil && stays[*s.ParentID]
		if !onlyInherits || s.ID == t.CurrentID {
			sharing = append(sharing, s)
		}
	}
	return sharing
}

func (t *Table) manifestsOf(ctx context.Context, snapshots []*rest.Snapshot) (map[string]iceberg.ManifestFile, error) {
	all := map[string]iceberg.ManifestFile{}
	for _, s := range snapshots {
		manifests, err := t.manifests(ctx, s)
		if err != nil {
			return nil, err
		}
		for _, m := range manifests {
			all[m.FilePath()] = m
		}
	}
	return all, nil
}
