package file

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/lighterdata/lighter/connectors/file/internal/manifest"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/internal/objstore"
)

// stagingPrefix starts the names of the connection's staged parts. A writer's id and a dash follow it.
func stagingPrefix(connection string) string {
	return fmt.Sprintf("%s/staging/%.8x-", manifest.Folder, sha256.Sum256([]byte(connection)))
}

// tempPrefix is the same for its folders of spools in the temporary folder. For a split, the prefix of its stage follows.
func (d *destination) tempPrefix(connection string) string {
	return fmt.Sprintf("lighter-file-%.8x-", sha256.Sum256([]byte(d.endpoint+" "+d.url()+" "+connection)))
}

// leftovers names what the connection's writers, live or dead, have put aside, and the files of all connections' stages.
type leftovers struct {
	connection                 string
	staged, tempDirs, inStages []string
}

// listLeftovers must come before the reading of the manifest that sweep is given. Every
// writer and round that it meets has then been entered there, so one that is missing is over.
func (d *destination) listLeftovers(ctx context.Context, connection string) (leftovers, error) {
	found := leftovers{connection: connection}
	if !objstore.IsLocal(d.store) {
		prefix := d.tempPrefix(connection)
		entries, _ := os.ReadDir(os.TempDir()) // openSpools reports it
		for _, entry := range entries {
			if strings.HasPrefix(entry.Name(), prefix) {
				found.tempDirs = append(found.tempDirs, entry.Name())
			}
		}
	}
	err := d.store.List(ctx, d.root.Key(stagingPrefix(connection)), false, func(o objstore.Object) error {
		found.staged = append(found.staged, strings.TrimPrefix(o.Key, d.root.Key("")))
		return nil
	})
	if err != nil {
		return found, err
	}
	files, err := d.listStageFiles(ctx)
	found.inStages = files.names()
	return found, err
}

// sweep removes what can no longer be committed, whichever stream it was for.
func (d *destination) sweep(ctx context.Context, m *manifest.Manifest, found leftovers) error {
	stages := m.AllStages()
	isAtWork := func(name, prefix string) bool {
		id, _, _ := strings.Cut(strings.TrimPrefix(name, prefix), "-")
		isRound := slices.ContainsFunc(stages, func(s *manifest.Stage) bool { return s.Prefix() == id })
		return isRound || m.Connection(found.connection).Writers[id] != nil
	}
	for _, name := range found.tempDirs {
		if !isAtWork(name, d.tempPrefix(found.connection)) {
			_ = os.RemoveAll(filepath.Join(os.TempDir(), name)) // it may be another user's
		}
	}
	var unused []string
	for _, name := range found.staged {
		if !isAtWork(name, stagingPrefix(found.connection)) {
			unused = append(unused, name)
		}
	}
	for _, name := range found.inStages {
		if !slices.ContainsFunc(stages, func(s *manifest.Stage) bool { return s.Holds(name) }) {
			unused = append(unused, name)
		}
	}
	awaited := m.Awaited()
	for _, name := range unused {
		if awaited[name] {
			continue
		}
		if err := d.store.Delete(ctx, d.root.Key(name)); err != nil {
			return err
		}
	}
	return nil
}

// sweepAgain removes what has become a leftover since the load began: the files of a round
// that has ended, or the parts of a commit that was sent and turns out not to have been written.
func (d *destination) sweepAgain(ctx context.Context, connection string) error {
	found, err := d.listLeftovers(ctx, connection)
	if err != nil {
		return err
	}
	m, err := d.root.Load(ctx)
	if err != nil {
		return err
	}
	return d.sweep(ctx, m, found)
}

// dropExpiredStages removes from the manifest any connection's stage that has
// not been written for [sdk.StageLifetime]. It returns the manifest as it is then.
func (d *destination) dropExpiredStages(ctx context.Context, m *manifest.Manifest, found leftovers) (*manifest.Manifest, error) {
	isRecent := func(t time.Time) bool { return now().Sub(t) <= sdk.StageLifetime }
	var expiredRounds []string
	for _, s := range m.AllStages() {
		if isRecent(s.Opened) {
			continue
		}
		records, err := d.root.Records(ctx, s, found.inStages)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(records, func(r manifest.SplitRecord) bool { return isRecent(r.Written) }) {
			expiredRounds = append(expiredRounds, s.Round)
		}
	}
	if len(expiredRounds) == 0 {
		return m, nil
	}
	return d.root.Update(ctx, func(m *manifest.Manifest) error {
		for _, c := range m.Connections {
			c.Stages = slices.DeleteFunc(c.Stages, func(s *manifest.Stage) bool { return slices.Contains(expiredRounds, s.Round) })
		}
		return nil
	})
}
