package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/lighterdata/lighter/internal/plural"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/configspec"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/launch"
	"github.com/lighterdata/lighter/runner/internal/launch/process"
	"github.com/lighterdata/lighter/runner/internal/pipeline"
	"github.com/lighterdata/lighter/runner/internal/scheduler"
	"github.com/lighterdata/lighter/runner/internal/store"
	"github.com/lighterdata/lighter/runner/internal/web"
	"github.com/lighterdata/lighter/runner/internal/web/registry"
	"github.com/lighterdata/lighter/runner/internal/web/sandbox"
)

const tokenEnv = "LIGHTER_TOKEN"

type serveFlags struct {
	listen, url, dataDir, builtinImage string
	hosts                              []string
	concurrency, queue                 int
	drain                              time.Duration
	maxUpload                          string
	showToken, newToken, showHashKey   bool
}

func (a *app) serveCommand() *cobra.Command {
	var f serveFlags
	cmd := a.takesFile(&cobra.Command{
		Use:   "serve",
		Short: "Run the scheduler, the API and the web UI",
		Long: `Run the scheduler, the API and the web UI. The first start prints the token that both need;
set ` + tokenEnv + ` to choose it. Each flag can also be set as a variable, such as LIGHTER_LISTEN.`,
		Example: `  runner serve
  runner serve -f lighter.yaml --listen 127.0.0.1:9000`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := fromEnvironment(cmd.LocalNonPersistentFlags()); err != nil {
				return protocol.Configf("%v", err)
			}
			return a.serve(cmd.Context(), f)
		},
	})
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	flags := cmd.Flags()
	flags.StringVar(&f.listen, "listen", "127.0.0.1:8000", "the `ADDR` to listen on")
	flags.StringVar(&f.url, "public-url", "", "the `URL` at which people reach the server, if that is not where it listens")
	flags.StringSliceVar(&f.hosts, "allow-host", nil, "another `NAME` by which it may be reached (repeatable)")
	flags.StringVar(&f.dataDir, "data-dir", "", "the only `FOLDER` whose files the UI and API can use (default data beside the pipeline file, or here)")
	flags.StringVar(&f.builtinImage, "builtin-image", "", "start builtins as containers of this `IMAGE` of the runner")
	flags.IntVar(&f.concurrency, "concurrency", 0, fmt.Sprintf("the most connections to run at once (default: the file's, or %d)", pipeline.DefaultConcurrency))
	flags.IntVar(&f.queue, "queue", scheduler.DefaultQueue, "the most requested runs that may wait")
	flags.DurationVar(&f.drain, "drain", scheduler.DefaultDrain, "how long runs may go on after a signal before they are cancelled")
	flags.StringVar(&f.maxUpload, "max-upload", "2GiB", "the `SIZE` of the largest file that may be uploaded")
	flags.BoolVar(&f.showHashKey, "show-hash-key", false, "print the key that the store keeps for hashed columns, and exit")
	flags.BoolVar(&f.showToken, "show-token", false, "print the token and exit")
	flags.BoolVar(&f.newToken, "new-token", false, "replace the token, print it and exit; it holds from the next start")
	return cmd
}

func (a *app) serve(ctx context.Context, f serveFlags) error {
	if f.queue < 1 || f.concurrency < 0 {
		return protocol.Configf("--queue and --concurrency must be at least 1")
	}
	maxUpload, err := humanize.ParseBytes(f.maxUpload)
	if err != nil || maxUpload > math.MaxInt64 {
		return protocol.Configf("--max-upload must be a size such as 500MB or 2GiB")
	}
	e, err := a.engine(ctx)
	if err != nil {
		return err
	}
	if f.showHashKey {
		return a.showHashKey(ctx, e)
	}
	token, unseen, err := web.Token(ctx, e.Store, os.Getenv(tokenEnv), f.newToken)
	if err != nil {
		return err
	}
	if f.showToken || f.newToken {
		_, err := fmt.Fprintln(a.stdout, token)
		return err
	}
	listener, err := net.Listen("tcp", f.listen)
	if err != nil {
		return &protocol.Failure{Kind: protocol.ConfigError, Err: err, Hint: "choose another address with --listen, such as 127.0.0.1:8001"}
	}
	defer listener.Close()
	address := listener.Addr().(*net.TCPAddr)
	server, err := web.New(web.Options{Token: token, URL: cmp.Or(f.url, localURL(address)), Hosts: f.hosts, MaxUpload: int64(maxUpload)})
	if err != nil {
		return err
	}
	reg, err := a.openRegistry(ctx, f, e, token, server)
	if err != nil {
		return err
	}

	a.console.println("Lighter is ready at " + server.URL())
	switch {
	case unseen:
		a.console.println(fmt.Sprintf("Sign in with %s/login#%s\nThe token, for the API too: %s", server.URL(), token, token))
		if err := web.TokenShown(ctx, e.Store, token); err != nil {
			return err
		}
	case os.Getenv(tokenEnv) == "":
		a.console.advise("See the token again with `runner serve --show-token`.")
	}
	if !address.IP.IsLoopback() && f.url == "" {
		a.console.println("warning: other machines can reach this server, over plain HTTP; put a TLS proxy in front and set --public-url")
	}
	return server.Serve(ctx, listener, reg)
}

func (a *app) showHashKey(ctx context.Context, e *engine.Engine) error {
	key, _, err := storedHashKey(ctx, e.Store)
	if err == nil {
		_, err = fmt.Fprintln(a.stdout, key)
	}
	return err
}

func localURL(address *net.TCPAddr) string {
	if address.IP.IsUnspecified() || address.IP.Equal(net.IPv4(127, 0, 0, 1)) {
		return fmt.Sprintf("http://localhost:%d", address.Port)
	}
	return "http://" + address.String()
}

func (a *app) openRegistry(ctx context.Context, f serveFlags, e *engine.Engine, token string, server *web.Server) (*registry.Registry, error) {
	file := a.pipelineFile()
	private := append([]string{a.baseDir(), file}, a.envFiles...)
	box, err := sandbox.New(cmp.Or(f.dataDir, filepath.Join(filepath.Dir(file), "data")), private...)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(file); a.file == "" && errors.Is(err, os.ErrNotExist) {
		file = ""
	}
	var dispatch runFunc
	if a.kubernetes.cluster != nil {
		if dispatch, err = a.runner(server.Link); err != nil {
			return nil, err
		}
		dispatch = outlivingTheServer(dispatch)
	} else if f.builtinImage != "" {
		e.Launcher = launch.InImage{Launcher: e.Launcher, Image: f.builtinImage, Command: process.BuiltinCommand}
	}
	hashKey, _, err := storedHashKey(ctx, e.Store)
	if err != nil {
		return nil, err
	}
	return registry.Open(ctx, registry.Options{
		Engine: *e, Secrets: slices.Concat(configspec.URLPasswords(a.storeURL), a.envSecrets, []string{os.Getenv(secretKeyEnv), token, hashKey}),
		HashKey: hashKey, Sandbox: box, Builtins: a.builtins, File: file, Concurrency: f.concurrency,
		Dispatch: dispatch, Loaded: func(p *pipeline.Pipeline) { a.kubernetes.file.Store(&p.Pods) },
		Scheduling: scheduler.Options{
			Queue: f.queue, Drain: f.drain, Link: server.Link, Following: server.Count,
			Finished: func(r *engine.Result) {
				server.Count(r)
				a.logRun(r)
			},
		},
	})
}

// logRun gives each run one line; the rest is in its job's log.
func (a *app) logRun(r *engine.Result) {
	line := fmt.Sprintf("job %d %s: %s in %s", r.JobID, r.Status, plural.Count(r.RecordsCommitted, "record"), seconds(r.Seconds))
	level := "info"
	if r.Error != nil {
		line, level = line+": "+r.Error.Message, "warn"
	}
	a.console.logger(r.Connection)(store.LogLine{From: "runner", Level: level, Message: line})
}
