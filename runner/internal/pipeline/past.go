package pipeline

import (
	"context"
	"encoding/json"
	"errors"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/protocol/configspec"
	"github.com/lighterdata/lighter/protocol/configspec/jsontree"
	"github.com/lighterdata/lighter/runner/internal/config"
	"github.com/lighterdata/lighter/runner/internal/connector"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/launch"
	"github.com/lighterdata/lighter/runner/internal/plan"
	"github.com/lighterdata/lighter/runner/internal/store"
)

// PastRuns says whether a store is that of an environment.
type PastRuns int

// What a store shows of a file's connections.
const (
	NeverRan PastRuns = iota
	// RanAlike: each that can be compared last ran with what its variables now say.
	RanAlike
	RanOtherwise
	// WillRunOtherwise: the store is unused, and is kept for the runs that need no env file.
	WillRunOtherwise
)

// CanRun reports whether any connection of a file has all of its variables.
func CanRun(path string, env config.Lookup) bool {
	p, _ := Load(path, LoadOptions{Env: env, Tolerant: true}) // its mistakes are for the command to report
	return p != nil && slices.ContainsFunc(p.Connections, func(c *Connection) bool { return c.Problem == nil })
}

// ComparePastRuns holds a file's connections, under some variables, against how they last ran.
func ComparePastRuns(ctx context.Context, path string, env config.Lookup, st store.Store) PastRuns {
	p, _ := Load(path, LoadOptions{Env: env, Tolerant: true}) // its mistakes are for the command to report
	if p == nil {
		return NeverRan
	}
	past := NeverRan
	hasRun := false
	for _, c := range p.Connections {
		if _, err := st.Definition(ctx, c.Name); errors.Is(err, store.ErrNotFound) {
			continue
		}
		hasRun = true
		if c.Problem != nil {
			continue
		}
		saved, err := (&engine.Engine{Store: st}).Saved(ctx, c.Name)
		if err != nil || !leadsAlike(c.Source, saved.Source) || !leadsAlike(c.Dest, saved.Dest) || !namesAlike(c.Streams, saved.Streams) {
			return RanOtherwise
		}
		past = RanAlike
	}
	if hasRun && past == NeverRan {
		return RanOtherwise
	}
	return past
}

// leadsAlike reports whether each setting that comes from a variable is as it was. The others are the same in
// every environment. A URL's password does not count, but a token does, since it may be all that names an account.
func leadsAlike(is, was connector.Endpoint) bool {
	isSameConnector := is.Ref.Kind == was.Ref.Kind && (is.Ref.Kind != launch.Builtin || is.Ref.Target == was.Ref.Target)
	return isSameConnector && sameVariables(is.Config, was.Config, is.Dir)
}

// namesAlike reports whether the defaults, and each entry that both have, give the same names in the destination.
func namesAlike(is, was plan.Selection) bool {
	same := func(a, b plan.Options) bool { return a.As == b.As && reflect.DeepEqual(a.Namespace, b.Namespace) }
	for _, rule := range is.Rules {
		i := slices.IndexFunc(was.Rules, func(r plan.Rule) bool { return r.Pattern == rule.Pattern })
		if i >= 0 && !same(rule.Options, was.Rules[i].Options) {
			return false
		}
	}
	return same(is.Defaults, was.Defaults)
}

func sameVariables(is, was *config.Value, dir string) bool {
	if is == nil {
		return true
	}
	for _, m := range is.Members {
		if m.Key != "password" && !sameVariables(m.Value, was.Get(m.Key), dir) {
			return false
		}
	}
	for i, item := range is.Items {
		var before *config.Value
		if was != nil && i < len(was.Items) {
			before = was.Items[i]
		}
		if !sameVariables(item, before, dir) {
			return false
		}
	}
	if len(is.Variables) == 0 {
		return true
	}
	now, before := text(is), text(was)
	return withoutPassword(now) == withoutPassword(before) || isSamePath(now, before, dir) || isSameTyped(is, was)
}

func withoutPassword(text string) string {
	for _, password := range configspec.URLPasswords(text) {
		text = strings.NewReplacer(":"+password+"@", ":@", "="+password, "=").Replace(text)
	}
	return text
}

// isSamePath allows for a saved path being absolute.
func isSamePath(now, before, dir string) bool {
	if !filepath.IsAbs(now) {
		now = filepath.Join(dir, now)
	}
	absolute, err := filepath.Abs(now)
	return err == nil && absolute == filepath.Clean(before)
}

// isSameTyped allows for a saved value having the type that its schema gave it.
func isSameTyped(is, was *config.Value) bool {
	now, isBool := is.Bool()
	before, wasBool := was.Bool()
	switch {
	case isBool && wasBool:
		return now == before
	case was.IsNull():
		return text(is) == ""
	}
	written := []byte(text(is))
	return json.Valid(written) && reflect.DeepEqual(jsontree.Decode(written), jsontree.Decode(was.JSON()))
}
