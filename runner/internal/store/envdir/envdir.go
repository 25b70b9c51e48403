// Package envdir says where the store of an env file is.
//
// Each env file, or list of them, has a folder in env/ within the base folder. That folder holds
// either a store, or a marker which says that the env file goes on with the base folder's store.
package envdir

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/lighterdata/lighter/runner/internal/store/sqlstore"
)

const (
	parent = "env"
	marker = "uses-base-store"
)

// An Env is the place of one list of env files.
type Env struct{ base, name string }

// For returns the place of the files. Their paths count from the folder that holds base, so that a project can be moved.
func For(base string, files []string) Env {
	project, _ := filepath.Abs(filepath.Dir(filepath.Clean(base))) // without a working folder, nothing relative can be read either
	var paths []string
	for _, file := range files {
		path, _ := filepath.Abs(file)
		if relative, err := filepath.Rel(project, path); err == nil && filepath.IsLocal(relative) {
			path = relative
		}
		paths = append(paths, filepath.ToSlash(path))
	}
	name := filepath.Base(paths[len(paths)-1])
	if all := strings.Join(paths, "\n"); all != name {
		name = fmt.Sprintf("%.60s-%.4x", name, sha256.Sum256([]byte(all)))
	}
	return Env{base, name}
}

// OwnDir returns the folder of its own store.
func (e Env) OwnDir() string { return filepath.Join(e.base, parent, e.name) }

// Settled returns the folder of its store, unless it is new and the base folder has a store that may be its own.
func (e Env) Settled() (dir string, isSettled bool) {
	if _, err := os.Stat(filepath.Join(e.OwnDir(), marker)); err == nil {
		return e.base, true
	}
	return e.OwnDir(), sqlstore.Exists(e.OwnDir()) || !sqlstore.Exists(e.base)
}

// IsFirst reports whether no env file has a store yet.
func (e Env) IsFirst() bool { return len(Names(e.base)) == 0 }

// UseBase settles that it goes on with the base folder's store.
func (e Env) UseBase() error {
	if err := os.MkdirAll(e.OwnDir(), 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(e.OwnDir(), ".gitignore"), []byte("*\n"), 0o600); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(e.OwnDir(), marker), nil, 0o600)
}

// Names returns those of the env files' folders.
func Names(base string) []string {
	entries, _ := os.ReadDir(filepath.Join(base, parent)) // there may be none
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}
