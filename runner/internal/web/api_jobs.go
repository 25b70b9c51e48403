package web

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/lighterdata/lighter/runner/internal/store"
)

// withJob gives a handler the job that its path names.
func (s *Server) withJob(h func(*request, *report) (any, error)) handler {
	return func(r *request) (any, error) {
		id, _ := strconv.ParseInt(r.PathValue("id"), 10, 64) // no job has the id 0
		job, err := s.report(r.ctx, id)
		if err != nil {
			return nil, fmt.Errorf("job %s: %w", r.PathValue("id"), err)
		}
		return h(r, job)
	}
}

// jobs adds the request's "status" and "before" to the filter.
func (s *Server) jobs(r *request, filter store.JobFilter) (_ []store.Job, err error) {
	filter.Status = store.Status(r.URL.Query().Get("status"))
	if filter.Before, err = number(r, "before", 0); err != nil {
		return nil, err
	}
	return s.reg.Store.Jobs(r.ctx, filter)
}

func (s *Server) apiJobs(r *request) (any, error) {
	limit, err := number(r, "limit", 50)
	if err != nil {
		return nil, err
	}
	return s.jobs(r, store.JobFilter{Connection: r.URL.Query().Get("connection"), Limit: int(limit)})
}

func (s *Server) apiLogs(r *request, job *report) (any, error) {
	after, afterErr := number(r, "after", 0)
	limit, err := number(r, "limit", maxPage)
	if err = cmp.Or(err, afterErr); err != nil {
		return nil, err
	}
	return s.reg.Store.Logs(r.ctx, job.ID, after, int(limit))
}
