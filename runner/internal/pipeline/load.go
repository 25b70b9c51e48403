package pipeline

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/lighterdata/lighter/internal/suggest"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/configspec"
	"github.com/lighterdata/lighter/runner/internal/config"
	"github.com/lighterdata/lighter/runner/internal/connector"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/launch"
	"github.com/lighterdata/lighter/runner/internal/notify"
	specschemas "github.com/lighterdata/lighter/spec-schemas"
)

var fileSchema = sync.OnceValues(func() (*configspec.Schema, error) { return configspec.Compile(specschemas.Pipeline) })

// LoadOptions say how a file is read.
type LoadOptions struct {
	// Env expands ${VAR}; with nil, nothing is expanded.
	Env config.Lookup
	// Only names the connections that are to be used, or is empty for all. The others' variables need not be set.
	Only []string
	// Tolerant says that no connection's variables need be set. One that lacks some has its [engine.Connection.Problem].
	Tolerant bool
	// Check, if set, checks the config of an endpoint that is to be used against its
	// connector's spec, so that those mistakes are reported with the others.
	Check func(protocol.Role, *connector.Endpoint) error
}

// Load reads a pipeline file. Its error lists every mistake, each with its place.
func Load(path string, options LoadOptions) (*Pipeline, error) {
	root, err := config.LoadPartial(path, options.Env)
	if err != nil {
		return nil, err
	}
	return FromValue(root, filepath.Dir(path), options)
}

// FromValue is [Load] for a parsed file whose relative paths start at dir.
func FromValue(root *config.Value, dir string, options LoadOptions) (*Pipeline, error) {
	l, err := newLoader(root, dir, options)
	if err != nil {
		return nil, err
	}
	concurrency, _ := root.Get("concurrency").Int()
	p := &Pipeline{Concurrency: cmp.Or(int(concurrency), DefaultConcurrency), Pods: podSettings(root.Get("kubernetes"))}
	connections := root.Get("connections")
	for _, m := range members(connections) {
		c := l.connection(m)
		c.Notify = append(l.notifications(root.Get("notify")), c.Notify...)
		c.Pods = podSettings(m.Value.Get("kubernetes")).Over(p.Pods)
		p.Connections = append(p.Connections, c)
	}
	if connections != nil && connections.Kind == config.Object && len(p.Connections) == 0 {
		l.add(connections.Pos, protocol.Configf("there is no connection").WithHint("write a starter file with `runner init`"))
	}
	l.checkNeeds(p, connections)
	l.addAll(l.environmentProblem(root.Get("version"), root.Get("concurrency"), root.Get("notify"), root.Get("kubernetes")))
	for _, c := range p.Connections {
		c.Problem = l.environmentProblem(l.partsOf(connections.Get(c.Name))...)
		if l.isRequired(c.Name) && !l.Tolerant {
			l.addAll(c.Problem)
		}
	}
	return p, l.problems.Err()
}

type loader struct {
	LoadOptions
	root       *config.Value
	dir        string
	references map[config.Pos]*reference
	endpoints  map[string]connector.Endpoint
	checked    map[string]bool
	// fileSecrets is nil until a hook needs it.
	fileSecrets []string
	problems    protocol.Problems
}

// newLoader checks the file against its schema, and reads its endpoints.
func newLoader(root *config.Value, dir string, options LoadOptions) (*loader, error) {
	schema, err := fileSchema()
	if err != nil {
		return nil, err
	}
	l := &loader{
		LoadOptions: options, root: root, dir: dir, references: referencesIn(root),
		endpoints: map[string]connector.Endpoint{}, checked: map[string]bool{},
	}
	// What breaks the schema is reported here; from now on, such a value counts as absent.
	for _, mistake := range root.Mistakes(schema) {
		l.add(mistake.Pos, protocol.Configf("%s", mistake.Text))
	}
	for _, m := range members(root.Get("endpoints")) {
		l.endpoints[m.Key] = l.endpoint(m.Value)
	}
	return l, nil
}

func (l *loader) add(at config.Pos, err error) {
	switch r := l.references[at]; {
	case err == nil:
	case r != nil:
		r.note(err)
	default:
		l.problems.Add(at.String(), err)
	}
}

// addAll adds an error whose problems have their places already.
func (l *loader) addAll(err error) {
	if err != nil {
		l.problems.Add("", err)
	}
}

func members(v *config.Value) []config.Member {
	if v == nil {
		return nil
	}
	return v.Members
}

// items returns a list's items, or a scalar as the only one.
func items(v *config.Value) []*config.Value {
	switch {
	case v == nil:
		return nil
	case v.Kind == config.Scalar:
		return []*config.Value{v}
	}
	return v.Items
}

func text(v *config.Value) string {
	s, _ := v.Text()
	return s
}

func texts(v *config.Value) []string {
	var list []string
	for _, item := range items(v) {
		list = append(list, text(item))
	}
	return list
}

func textMap(v *config.Value) map[string]string {
	if len(members(v)) == 0 {
		return nil
	}
	m := map[string]string{}
	for _, member := range v.Members {
		m[member.Key] = text(member.Value)
	}
	return m
}

func duration(v *config.Value) time.Duration {
	d, _ := time.ParseDuration(text(v))
	return d
}

func (l *loader) endpoint(v *config.Value) connector.Endpoint {
	e := connector.Endpoint{Config: v.Get("config"), Dir: l.dir, Network: text(v.Get("network")), Placement: l.placement(v.Get("kubernetes"))}
	if e.Config == nil && v != nil { // so that a missing key is reported with a place
		e.Config = &config.Value{Pos: v.Pos}
	}
	var err error
	if use := v.Get("use"); !use.IsNull() {
		e.Ref, err = launch.ParseRef(text(use))
		l.add(use.Pos, err)
	}
	if memory := v.Get("memory"); memory != nil {
		e.Memory, err = connector.ParseMemory(text(memory))
		l.add(memory.Pos, err)
	}
	for _, item := range items(v.Get("mounts")) {
		mount, err := connector.ParseMount(text(item), l.dir)
		l.add(item.Pos, err)
		e.Mounts = append(e.Mounts, mount)
	}
	return e
}

func (l *loader) connection(m config.Member) *Connection {
	v := m.Value
	l.add(m.Pos, engine.CheckName(m.Key))
	parallelism, _ := v.Get("parallelism").Int()
	retries, set := v.Get("retries").Int()
	if !set {
		retries = engine.DefaultRetries
	}
	c := &Connection{
		Connection: engine.Connection{
			Name: m.Key, Streams: l.selection(v), HashKey: text(v.Get("hash_key")), After: texts(v.Get("after")),
			Source: l.use(m.Key, v.Get("source"), protocol.RoleSource), Dest: l.use(m.Key, v.Get("dest"), protocol.RoleDestination),
			Hooks: l.hooks(v), StopsOnSchemaChange: text(v.Get("on_schema_change")) == "stop", AwaitsStreams: true, Layout: layoutOf(v, l.Env),
			Parallelism: int(parallelism), Retries: int(retries),
			IdleTimeout: duration(v.Get("idle_timeout")), Timeout: duration(v.Get("timeout")),
		},
		SourceName: text(v.Get("source")), DestName: text(v.Get("dest")),
		Schedule: text(v.Get("schedule")), Timezone: text(v.Get("timezone")), Verify: text(v.Get("verify")),
		Needs: texts(v.Get("needs")), Notify: l.notifications(v.Get("notify")),
	}
	c.Follow, _ = v.Get("follow").Bool()
	for _, schedule := range []*config.Value{v.Get("schedule"), v.Get("verify")} {
		if text(schedule) != "" && l.environmentProblem(v.Get("timezone")) == nil {
			_, err := ParseSchedule(text(schedule), c.Timezone)
			l.add(schedule.Pos, err)
		}
	}
	return c
}

// use returns the endpoint that a connection names.
func (l *loader) use(connection string, v *config.Value, role protocol.Role) connector.Endpoint {
	name := text(v)
	e, found := l.endpoints[name]
	key := string(role) + " " + name
	switch {
	case v.IsNull():
	case !found:
		l.add(v.Pos, noEndpoint(name, keys(l.root.Get("endpoints"))))
	case l.environmentProblem(l.root.Get("endpoints").Get(name)) != nil: // its config is incomplete
	case l.Check != nil && e.Ref.Target != "" && !l.checked[key] && l.isRequired(connection):
		l.checked[key] = true
		err := l.Check(role, &e)
		l.endpoints[name] = e
		if err != nil && strings.Contains(err.Error(), v.Pos.File+":") {
			l.addAll(err)
		} else {
			l.add(v.Pos, err)
		}
	}
	return e
}

func (l *loader) notifications(v *config.Value) []notify.Target {
	var targets []notify.Target
	for _, item := range items(v) {
		if l.environmentProblem(item) != nil { // half a URL must not be posted to
			continue
		}
		t := notify.Target{URL: text(item.Get("url")), Format: text(item.Get("format")), Headers: textMap(item.Get("headers"))}
		for _, event := range texts(item.Get("when")) {
			t.When = append(t.When, notify.Event(event))
		}
		targets = append(targets, t)
	}
	return targets
}

// checkNeeds refuses unknown names and cycles.
func (l *loader) checkNeeds(p *Pipeline, connections *config.Value) {
	names := p.Names()
	done := map[string]bool{}
	var visit func(path []string)
	visit = func(path []string) {
		name := path[len(path)-1]
		if done[name] {
			return
		}
		for _, item := range items(connections.Get(name).Get("needs")) {
			need := text(item)
			if i := slices.Index(path, need); i >= 0 {
				l.add(item.Pos, protocol.Configf("needs makes a cycle: %s -> %s", strings.Join(path[i:], " -> "), need))
			} else if !slices.Contains(names, need) {
				l.add(item.Pos, protocol.Configf("there is no connection %q%s", need, suggest.DidYouMean(need, names)))
			} else {
				visit(append(path, need))
			}
		}
		done[name] = true
	}
	for _, name := range names {
		visit([]string{name})
	}
}
