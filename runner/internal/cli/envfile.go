package cli

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/rs/zerolog"

	"github.com/lighterdata/lighter/runner/internal/config"
	"github.com/lighterdata/lighter/runner/internal/pipeline"
	"github.com/lighterdata/lighter/runner/internal/store"
	"github.com/lighterdata/lighter/runner/internal/store/envdir"
)

const (
	envFileEnv  = "LIGHTER_ENV_FILE"
	stateDirEnv = "LIGHTER_STATE_DIR"
)

// loadEnvFiles sets the variables of the env files that are not set already. It comes before any variable is read.
// It returns the names of those that are set to another value.
func (a *app) loadEnvFiles() (overridden []string, err error) {
	if path := os.Getenv(envFileEnv); path != "" && a.envFiles == nil {
		a.envFiles = []string{path}
	}
	variables, err := config.LoadEnvFiles(a.envFiles, os.LookupEnv)
	if err != nil {
		return nil, err
	}
	_, wasSet := os.LookupEnv(stateDirEnv)
	a.stateDirIsFinal = a.stateDir != "" || !wasSet && variables[stateDirEnv] != ""
	for name, value := range variables {
		a.envSecrets = append(a.envSecrets, config.SecretsIn(name, value)...)
		present, isSet := os.LookupEnv(name)
		if isSet && present != value {
			overridden = append(overridden, name)
		}
		if isSet {
			continue
		}
		if err := os.Setenv(name, value); err != nil {
			return nil, err
		}
		a.envNames = append(a.envNames, name)
	}
	a.masker.Add(a.envSecrets...)
	slices.Sort(overridden)
	return overridden, nil
}

// warnOfOverridden points out variables that may be left over from another environment.
func (a *app) warnOfOverridden(names []string) {
	if a.console.level > zerolog.WarnLevel {
		return
	}
	for _, name := range names {
		a.console.println("warning: " + name + " is set already, so its value in the env file is not used; unset it to use that")
	}
}

// descriptor matches what a shell passes for <(COMMAND), and standard input.
var descriptor = regexp.MustCompile(`^(/dev/stdin|(/dev|/proc/self)/fd/\d+)$`)

// namedEnvFiles returns the env files whose paths tell one environment from another.
func (a *app) namedEnvFiles() []string {
	return slices.DeleteFunc(slices.Clone(a.envFiles), descriptor.MatchString)
}

// baseDir is the store's folder when no env file is given.
func (a *app) baseDir() string {
	return cmp.Or(a.stateDir, filepath.Join(filepath.Dir(a.file), defaultStateDir))
}

// dir returns the store's folder.
func (a *app) dir() string {
	if a.stateDirIsFinal || len(a.namedEnvFiles()) == 0 || a.storeURL != "" {
		return a.baseDir()
	}
	a.choosingDir.Do(func() { a.envDir = a.chooseEnvDir() })
	return a.envDir
}

// envFileNote says where else the state may be, for a command that has found none.
func (a *app) envFileNote() string {
	names := envdir.Names(a.baseDir())
	if a.envFiles != nil || names == nil {
		return ""
	}
	return " Each env file has its own history (" + strings.Join(names, ", ") + "): add --env-file."
}

// chooseEnvDir gives the env files a store of their own, unless the one that is there already is theirs.
func (a *app) chooseEnvDir() string {
	env := envdir.For(a.baseDir(), a.namedEnvFiles())
	if dir, isSettled := env.Settled(); isSettled {
		return dir
	}
	switch past := a.comparePastRuns(); {
	case past == pipeline.RanAlike, past == pipeline.NeverRan && env.IsFirst():
		if err := env.UseBase(); err != nil {
			a.console.println("warning: " + err.Error())
		}
		return a.baseDir()
	case past == pipeline.RanOtherwise:
		a.console.println("The state in " + a.baseDir() + " is of other settings, so this env file gets its own in " + env.OwnDir() + ".")
	}
	return env.OwnDir()
}

// comparePastRuns holds the pipeline file against what has run with no env file.
func (a *app) comparePastRuns() pipeline.PastRuns {
	ctx := context.Background()
	st, err := a.openStoreIn(ctx, a.baseDir())
	if err != nil { // as with another secret key
		return pipeline.RanOtherwise
	}
	defer st.Close()
	if isUnused(ctx, st) && pipeline.CanRun(a.pipelineFile(), a.lookupWithoutEnvFiles) {
		return pipeline.WillRunOtherwise
	}
	return pipeline.ComparePastRuns(ctx, a.pipelineFile(), os.LookupEnv, st)
}

// isUnused reports whether nothing has run or been set up in a store, as after a plan.
func isUnused(ctx context.Context, st store.Store) bool {
	names, err := st.Connections(ctx)
	if err != nil || len(names) > 0 {
		return false
	}
	revision, err := st.Revision(ctx)
	return err == nil && revision == 0
}

func (a *app) lookupWithoutEnvFiles(name string) (string, bool) {
	if slices.Contains(a.envNames, name) {
		return "", false
	}
	return os.LookupEnv(name)
}
