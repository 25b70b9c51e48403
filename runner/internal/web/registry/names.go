package registry

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/lighterdata/lighter/runner/internal/store"
)

// checkUnused refuses a name under which the store holds state. That of a deleted
// connection is free: a run holds what a destination still has under it against
// both ends, as it does on a machine that keeps no disk.
func (r *Registry) checkUnused(ctx context.Context, v *View, name string) error {
	if err := checkName(kindConnection, name); err != nil {
		return err
	}
	taken := nameTaken(kindConnection, name)
	if v.connections[name] != nil {
		return taken
	}
	switch _, err := r.Store.Definition(ctx, name); {
	case err == nil:
		return taken.WithHint("a connection from a file or the command line has state under this name; choose another")
	case !errors.Is(err, store.ErrNotFound):
		return err
	}
	return nil
}

var notInName = regexp.MustCompile(`[^\p{L}\p{N}_]+`)

func freeName(base string, taken func(string) bool) string {
	base = fmt.Sprintf("%.90s", strings.Trim(notInName.ReplaceAllString(strings.ToLower(base), "-"), "-_"))
	name := base
	for n := 2; taken(name); n++ {
		name = fmt.Sprintf("%s-%d", base, n)
	}
	return name
}

// ConnectionName suggests a name that no connection has.
func (r *Registry) ConnectionName(ctx context.Context, v *View, source, dest string) string {
	return freeName(source+"-to-"+dest, func(name string) bool { return errors.Is(r.checkUnused(ctx, v, name), store.ErrExists) })
}

// EndpointName suggests a name that no endpoint has.
func (v *View) EndpointName(base string) string {
	return freeName(base, func(name string) bool { return v.endpoints[name] != nil })
}
