package registry

import (
	"context"
	"maps"
	"reflect"
	"sync"

	"github.com/lighterdata/lighter/runner/internal/store"
)

// A latestJobsCache is a copy of every connection's latest jobs, kept up by reading only what is new.
type latestJobsCache struct {
	mu    sync.Mutex
	all   map[string]store.LatestJobs
	since int64
}

// forget is for when connections have changed, since a deleted one's name may be used again.
func (s *latestJobsCache) forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.all, s.since = nil, 0
}

// AllLatestJobs returns every connection's latest jobs, at a cost that does not grow
// with the history. Do not change the map.
func (r *Registry) AllLatestJobs(ctx context.Context) (map[string]store.LatestJobs, error) {
	// Postgres may commit a job just after one with a higher id.
	const overlap = 8
	s := &r.latestJobs
	s.mu.Lock()
	defer s.mu.Unlock()
	news, err := r.Store.AllLatestJobs(ctx, s.since)
	if err != nil {
		return nil, err
	}
	newest := s.since
	for _, latest := range news {
		if latest.Finished != nil {
			newest = max(newest, latest.Finished.ID-overlap)
		}
	}
	s.since = newest
	for name, latest := range s.all { // an older job that was running has no higher id to show for its end
		if _, fresh := news[name]; !fresh && latest.Running != nil {
			if news[name], err = r.Store.LatestJobs(ctx, name); err != nil {
				return nil, err
			}
		}
	}
	for name, latest := range news {
		if !reflect.DeepEqual(s.all[name], latest) {
			all := make(map[string]store.LatestJobs, len(s.all))
			maps.Copy(all, s.all)
			maps.Copy(all, news)
			s.all = all
			break
		}
	}
	return s.all, nil
}
