package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/store"
)

const (
	pollInterval = 250 * time.Millisecond
	logPage      = 1000
)

func (a *app) jobsCommand() *cobra.Command {
	return group("jobs", "See the history of runs, and stop one",
		a.jobsListCommand(), a.jobsShowCommand(), a.jobsLogsCommand(), a.jobsCancelCommand())
}

func (a *app) jobsListCommand() *cobra.Command {
	var filter store.JobFilter
	cmd := a.takesFile(&cobra.Command{
		Use:     "list [NAME]",
		Short:   "List the latest jobs, of all connections or of one",
		Example: "  runner jobs list shop --limit 5",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				filter.Connection = args[0]
			}
			var jobs []store.Job
			st, err := lazyCache{a}.existing(cmd.Context())
			if err == nil {
				jobs, err = st.Jobs(cmd.Context(), filter)
			}
			switch {
			case err != nil && !errors.Is(err, store.ErrNotFound):
				return err
			case a.json:
				return a.printJSON(protocol.List[store.Job](jobs))
			case len(jobs) == 0:
				return a.done("No job has run here yet.%s", a.envFileNote())
			}
			return jobTable(jobs).print(a.stdout)
		},
	})
	cmd.Flags().IntVar(&filter.Limit, "limit", 20, "the most jobs to list")
	return cmd
}

func jobTable(jobs []store.Job) *table {
	t := newTable(">ID", "CONNECTION", "KIND", "STATUS", "STARTED", ">TOOK", ">READ", ">COMMITTED")
	for _, j := range jobs {
		took := ""
		if !j.FinishedAt.IsZero() && j.Status != store.Interrupted {
			took = seconds(j.FinishedAt.Sub(j.StartedAt).Seconds())
		}
		t.add(strconv.FormatInt(j.ID, 10), j.Connection, j.Kind, string(j.Status), j.StartedAt.Local().Format(time.DateTime),
			took, humanize.Comma(j.RecordsRead), humanize.Comma(j.RecordsCommitted))
	}
	return t
}

// withJob makes cmd take a job's id, or a connection's name for its latest job.
func (a *app) withJob(cmd *cobra.Command, run func(context.Context, store.Store, *store.Job) error) *cobra.Command {
	cmd.Args = one("job id, or a connection's name for its latest job")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		st, job, err := a.findJob(cmd.Context(), args[0])
		if errors.Is(err, store.ErrNotFound) {
			return protocol.Configf("there is no job %s", args[0]).WithHint("see them with `runner jobs list`")
		} else if err != nil {
			return err
		}
		return run(cmd.Context(), st, job)
	}
	return a.takesFile(cmd)
}

func (a *app) findJob(ctx context.Context, arg string) (store.Store, *store.Job, error) {
	st, err := lazyCache{a}.existing(ctx)
	if err != nil {
		return nil, nil, err
	}
	id, err := strconv.ParseInt(arg, 10, 64)
	if err != nil {
		latest, err := st.Jobs(ctx, store.JobFilter{Connection: arg, Limit: 1})
		if err != nil || len(latest) == 0 {
			return nil, nil, cmp.Or(err, store.ErrNotFound)
		}
		id = latest[0].ID
	}
	job, err := st.Job(ctx, id)
	return st, job, err
}

func (a *app) jobsShowCommand() *cobra.Command {
	return a.withJob(&cobra.Command{
		Use:     "show ID",
		Short:   "Show a job's streams, warnings and error",
		Example: "  runner jobs show 12\n  runner jobs show shop",
	}, func(_ context.Context, _ store.Store, job *store.Job) error {
		if a.json {
			return a.printJSON(job)
		}
		r := engine.Result{Connection: job.Connection, JobID: job.ID}
		if len(job.Summary) > 0 {
			if err := json.Unmarshal(job.Summary, &r); err != nil {
				return err
			}
		}
		r.Status = job.Status
		printSummary(a.stdout, &r)
		note := func(label string, texts ...string) {
			for _, text := range texts {
				if text != "" {
					fmt.Fprintf(a.stdout, "%s: %s\n", label, printable(text))
				}
			}
		}
		note("started", job.StartedAt.Local().Format(time.DateTime))
		note("schema change", r.SchemaChanges...)
		note("warning", r.Warnings...)
		note("error", job.Error)
		if r.Error != nil {
			note("hint", withPlace(r.Error.Hint, a.console.place))
			note("see", r.Error.See...)
		}
		return nil
	})
}

func (a *app) jobsLogsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "logs ID",
		Short:   "Print a job's log, with all that its connectors said",
		Example: "  runner jobs logs 12\n  runner jobs logs shop --follow",
	}
	follow := cmd.Flags().Bool("follow", false, "go on until the job has ended")
	return a.withJob(cmd, func(ctx context.Context, st store.Store, job *store.Job) error {
		var all protocol.List[store.LogLine]
		for after := int64(0); ; {
			lines, err := st.Logs(ctx, job.ID, after, logPage)
			if err != nil {
				return err
			}
			for _, l := range lines {
				after = l.Seq
				if a.json {
					all = append(all, l)
				} else {
					fmt.Fprintf(a.stdout, "%s %-5s %-11s %s\n", l.Time.Local().Format(time.DateTime), l.Level, l.From, printable(l.Message))
				}
			}
			switch {
			case len(lines) == logPage:
			case *follow && job.Status == store.Running:
				if job, err = poll(ctx, st, job.ID); err != nil {
					return err
				}
			case a.json:
				return a.printJSON(all)
			default:
				return nil
			}
		}
	})
}

// poll waits a moment and reads the job again.
func poll(ctx context.Context, st store.Store, id int64) (*store.Job, error) {
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case <-time.After(pollInterval):
		return st.Job(ctx, id)
	}
}

func (a *app) jobsCancelCommand() *cobra.Command {
	return a.withJob(&cobra.Command{
		Use:     "cancel ID",
		Short:   "Stop a running job, as Ctrl-C would, and wait for it",
		Example: "  runner jobs cancel 12\n  runner jobs cancel shop",
	}, func(ctx context.Context, st store.Store, job *store.Job) error {
		if job.Status != store.Running {
			return a.done("Job %d is not running; its status is %s.", job.ID, job.Status)
		}
		err := st.RequestCancel(ctx, job.ID)
		for err == nil && job.Status == store.Running {
			job, err = poll(ctx, st, job.ID)
		}
		if err != nil {
			return err
		}
		return a.done("Job %d has ended; its status is %s. Confirmed state was kept.", job.ID, job.Status)
	})
}
