package web

import (
	"strconv"

	"github.com/lighterdata/lighter/runner/internal/store"
)

type jobList struct {
	Jobs []*store.Job
	// All says that they are not of one connection.
	All  bool
	Show string
	paging
}

func (s *Server) jobList(r *request, connection string) (jobList, error) {
	list := jobList{All: connection == "", Show: r.URL.Query().Get("status")}
	filter := store.JobFilter{Connection: connection, Limit: jobsPerPage + 1}
	if list.Show == string(store.Failed) {
		filter.OrStatus = store.Interrupted
	}
	jobs, err := s.jobs(r, filter)
	for i := range min(len(jobs), jobsPerPage) {
		list.Jobs = append(list.Jobs, &jobs[i])
	}
	if len(jobs) > jobsPerPage {
		list.Next = withQuery(r, "before", jobs[jobsPerPage-1].ID)
	}
	if before, _ := number(r, "before", 0); before > 0 {
		list.Previous = withQuery(r, "before", 0)
	}
	return list, err
}

func (s *Server) jobsPage(r *request) (any, error) {
	list, err := s.jobList(r, "")
	return page{template: "jobs", Title: "Runs", Section: "jobs", Poll: pollIdle, Data: list}, err
}

func (s *Server) jobPage(r *request, job *report) (any, error) {
	after, err := number(r, "after", 0)
	if err != nil {
		return nil, err
	}
	data := struct {
		*report
		// Path is empty if the server does not have the connection.
		Path  string
		Lines []store.LogLine
		paging
	}{report: job}
	if data.Lines, err = s.reg.Store.Logs(r.ctx, job.ID, after, linesPerPage); len(data.Lines) == linesPerPage {
		data.Next = withQuery(r, "after", data.Lines[linesPerPage-1].Seq)
	}
	if after > 0 {
		data.Previous = withQuery(r, "after", max(0, after-linesPerPage))
	}
	if _, gone := r.view.Connection(job.Connection); gone == nil {
		data.Path = connectionPath(job.Connection)
	}
	p := page{template: "job", Title: "Run " + strconv.FormatInt(job.ID, 10), Section: "jobs", Data: data}
	if job.Status == store.Running {
		p.Poll = pollBusy
	}
	return p, err
}
