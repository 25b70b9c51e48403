package cli

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/lighterdata/lighter/runner/internal/config"
	"github.com/lighterdata/lighter/runner/internal/pipeline"
	"github.com/lighterdata/lighter/runner/internal/store/envdir"
)

const (
	envFileEnv  = "LIGHTER_ENV_FILE"
	stateDirEnv = "LIGHTER_STATE_DIR"
)

// loadEnvFiles sets the variables of the env files that are not set already. It comes before any variable is read.
func (a *app) loadEnvFiles() error {
	if path := os.Getenv(envFileEnv); path != "" && a.envFiles == nil {
		a.envFiles = []string{path}
	}
	variables, err := config.LoadEnvFiles(a.envFiles, os.LookupEnv)
	if err != nil {
		return err
	}
	_, wasSet := os.LookupEnv(stateDirEnv)
	a.stateDirIsFinal = a.stateDir != "" || !wasSet && variables[stateDirEnv] != ""
	for name, value := range variables {
		a.envSecrets = append(a.envSecrets, config.SecretsIn(name, value)...)
		if _, isSet := os.LookupEnv(name); isSet {
			continue
		}
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	a.masker.Add(a.envSecrets...)
	return nil
}

// baseDir is the store's folder when no env file is given.
func (a *app) baseDir() string {
	return cmp.Or(a.stateDir, filepath.Join(filepath.Dir(a.file), defaultStateDir))
}

// dir returns the store's folder.
func (a *app) dir() string {
	if a.stateDirIsFinal || a.envFiles == nil || a.storeURL != "" {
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
	env := envdir.For(a.baseDir(), a.envFiles)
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
	return pipeline.ComparePastRuns(ctx, a.pipelineFile(), os.LookupEnv, st)
}
