package engine

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/connector"
	"github.com/lighterdata/lighter/runner/internal/hook"
	"github.com/lighterdata/lighter/runner/internal/store"
)

// FromHook is the [store.LogLine.From] of a hook's output.
const FromHook = "hook"

// runHooks runs what is to follow a successful load: the SQL, and then each command.
func (j *job) runHooks(ctx context.Context) error {
	if j.options.DryRun || j.foundNothing || j.options.isIn(CatchUp) {
		return nil
	}
	if err := j.runAfterSQL(ctx); err != nil {
		return err
	}
	for _, command := range j.conn.Hooks {
		if err := j.runCommand(ctx, &command); err != nil {
			j.tally.update(func(r *Result) { r.FailedHook = j.Masker.Mask(command.Name) })
			return hookFailure(command.Name, err)
		}
	}
	return nil
}

func (j *job) runAfterSQL(ctx context.Context) error {
	if len(j.conn.After) == 0 {
		return nil
	}
	if err := j.load(ctx); err != nil {
		return err
	}
	j.log.Info().Msg("running the after hooks")
	client := j.client(j.dest)
	defer client.Close()
	if _, err := client.Do(ctx, protocol.Request{Command: protocol.CommandExec, SQL: j.conn.After}); err != nil {
		return fmt.Errorf("the load succeeded, but an after hook failed: %w", err)
	}
	return nil
}

func (j *job) runCommand(ctx context.Context, command *hook.Command) error {
	j.Masker.Add(command.Secrets...)
	input, err := hookInput(j.tally.snapshot(store.Succeeded, nil))
	if err != nil {
		return err
	}
	j.log.Info().Msgf("running the hook `%s`", command.Name)
	j.tally.setActivity(func() string { return "running a hook" })
	defer j.tally.setActivity(nil)
	output := j.log.With().Str(connector.FromField, FromHook).Logger()
	return command.Run(ctx, input, cmp.Or(j.Grace, connector.DefaultGrace), func(line string) { output.Info().Msg(line) })
}

func hookInput(r *Result) (hook.Input, error) {
	result, err := protocol.Marshal(r)
	return hook.Input{
		Stdin: append(result, '\n'),
		Env: map[string]string{
			"LIGHTER_CONNECTION":        r.Connection,
			"LIGHTER_JOB_ID":            strconv.FormatInt(r.JobID, 10),
			"LIGHTER_STATUS":            string(r.Status),
			"LIGHTER_RECORDS_READ":      strconv.FormatInt(r.RecordsRead, 10),
			"LIGHTER_RECORDS_COMMITTED": strconv.FormatInt(r.RecordsCommitted, 10),
		},
	}, err
}

func hookFailure(name string, err error) error {
	const kept = "the data and the state are kept, and the next run that succeeds runs the hooks again"
	return &protocol.Failure{
		Kind: protocol.SystemError, Code: protocol.CodeHookFailed, Message: fmt.Sprintf("the load succeeded, but the hook `%s` failed: %v", name, err),
		Hint: cmp.Or(protocol.AsFailure(err).Hint, "see its output in the log") + "; " + kept,
	}
}
