package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/rs/zerolog"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/configspec"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/launch/kube"
	"github.com/lighterdata/lighter/runner/internal/pipeline"
	"github.com/lighterdata/lighter/runner/internal/secret"
	"github.com/lighterdata/lighter/runner/internal/store"
	"github.com/lighterdata/lighter/runner/internal/store/sqlstore"
	"github.com/lighterdata/lighter/runner/internal/web/sandbox"
)

// terminationLog is where a container leaves its last words for the pod's status.
const terminationLog = "/dev/termination-log"

// printed is one line of the engine's output: a line of the job's log or, last, the result.
type printed struct {
	*store.LogLine
	Result *engine.Result `json:"result,omitempty"`
}

func printLog(line store.LogLine) {
	if line.Level != zerolog.LevelDebugValue {
		_ = json.NewEncoder(os.Stdout).Encode(printed{LogLine: &line})
	}
}

func runEngine(builtins map[string]func() *protocol.Spec) int {
	e := &engine.Engine{Masker: &secret.Masker{}}
	ctx, cancel := context.WithCancelCause(engine.WithLog(context.Background(), e.Masker, printLog))
	defer cancel(nil)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM)
	go func() {
		<-signals
		cancel(engine.Displaced("its pod was deleted or evicted"))
	}()

	result, err := runSpec(ctx, e, builtins, cancel)
	code := map[store.Status]int{store.Failed: kube.ExitFailed, store.Cancelled: kube.ExitFailed, store.Interrupted: kube.ExitDisplaced}[result.Status]
	if err != nil {
		code = kube.ExitDisplaced
		if protocol.AsFailure(err).Kind == protocol.ConfigError {
			code = kube.ExitUnusable
		}
	}
	if p := result.Error; p != nil {
		_ = os.WriteFile(terminationLog, fmt.Appendf(nil, "%.2000s%s%s", p.Message, kube.HintSeparator, p.Hint), 0o600) // the output has it too
	}
	_ = json.NewEncoder(os.Stdout).Encode(printed{Result: result})
	return code
}

// runSpec always gives a result. An error means that the store knows nothing of it.
func runSpec(ctx context.Context, e *engine.Engine, builtins map[string]func() *protocol.Spec, displace func(error)) (result *engine.Result, err error) {
	defer func() {
		if err != nil {
			result = e.Failed("", err)
		}
	}()
	// This comes first: once it has listened, the agents end when the engine does.
	containers, err := listen(builtins, displace)
	defer containers.close()
	if err != nil {
		return nil, err
	}
	spec, err := readSpec()
	if err != nil {
		return nil, err
	}
	e.Masker.Add(append(configspec.URLPasswords(spec.Store), spec.SecretKey)...)
	st, err := sqlstore.Open(ctx, sqlstore.Options{URL: spec.Store, SecretKey: spec.SecretKey})
	if err != nil {
		return nil, &protocol.Failure{Kind: protocol.AsFailure(err).Kind, Err: err, Hint: "see that pods reach the store; --cluster-store gives them another URL"}
	}
	defer st.Close()
	e.Store, e.Launcher, e.HashKey, e.KeepJobs, e.Grace = st, containers.launcher(spec, st), spec.SecretKey, spec.KeepJobs, spec.Grace
	if spec.Confined {
		e.Launcher = (&sandbox.Sandbox{Dir: kube.FilesDir}).Confine(e.Launcher)
	}
	spec.Options.Log = printLog
	if spec.Options.DryRun {
		return e.Run(ctx, spec.Connection, spec.Options.Options), nil
	}
	return e.RunRemote(ctx, spec.Connection, spec.Options.Options, spec.Worker, func(r *engine.Result) {
		(&pipeline.Connection{Connection: spec.Connection, Notify: spec.Notify}).Announce(ctx, r, spec.Link)
	}), nil
}

func readSpec() (*jobSpec, error) {
	f, err := os.Open(filepath.Join(kube.SpecDir, specFile))
	if err != nil {
		return nil, err
	}
	defer f.Close()
	spec, err := decodeSpec(f)
	if err != nil {
		return nil, err
	}
	if spec.Worker.Index, err = strconv.Atoi(os.Getenv(kube.EnvWorker)); err != nil {
		return nil, errors.New("this is not a pod of an indexed Job")
	}
	return spec, nil
}
