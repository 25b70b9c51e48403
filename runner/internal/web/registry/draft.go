package registry

import (
	"cmp"
	"maps"
	"slices"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/connector"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/pipeline"
	"github.com/lighterdata/lighter/runner/internal/plan"
)

// A Draft is a connection that was made through the server. Its keys mean what
// they do in the pipeline file. None of them is SQL, which in SQLite can open any file.
type Draft struct {
	Name           string `json:"name"`
	Source         string `json:"source"`
	Dest           string `json:"dest"`
	Schedule       string `json:"schedule,omitempty"`
	Timezone       string `json:"timezone,omitempty"`
	Follow         bool   `json:"follow,omitempty"`
	Verify         string `json:"verify,omitempty"`
	OnSchemaChange string `json:"on_schema_change,omitempty"`
	// Streams are by exact name. Without any, all are synced.
	Streams map[string]StreamOptions `json:"streams,omitempty"`
	// Unticked holds the options of streams that are not synced, for when they are again.
	Unticked map[string]StreamOptions `json:"-"`
	// UsesStoredKey says that its columns are hashed with the store's key, and not with LIGHTER_SECRET_KEY.
	UsesStoredKey bool `json:"-"`
}

// StopOnSchemaChange is the [Draft.OnSchemaChange] under which a changed stream waits for the user.
const StopOnSchemaChange = "stop"

// StreamOptions are the [plan.Options] that a [Draft] may set.
type StreamOptions struct {
	Mode   plan.Mode `json:"mode,omitempty"`
	Cursor string    `json:"cursor,omitempty"`
	Key    []string  `json:"key,omitempty"`
	As     string    `json:"as,omitempty"`
	Select []string  `json:"select,omitempty"`
	Hash   []string  `json:"hash,omitempty"`

	Flatten       *bool      `json:"flatten,omitempty"`
	Names         plan.Names `json:"names,omitempty"`
	DetectDeletes *bool      `json:"detect_deletes,omitempty"`
}

func (d *Draft) selection() (s plan.Selection) {
	for _, name := range slices.Sorted(maps.Keys(d.Streams)) {
		o := d.Streams[name]
		options := plan.Options{
			Mode: o.Mode, Cursor: o.Cursor, Key: o.Key, As: o.As, Select: o.Select, Hash: o.Hash,
			Flatten: o.Flatten, Names: o.Names, DetectDeletes: o.DetectDeletes,
		}
		s.Rules = append(s.Rules, plan.Rule{Pattern: name, Options: options})
	}
	return s
}

func (d *Draft) connection(v *View) *pipeline.Connection {
	end := func(name string) connector.Endpoint { return cmp.Or(v.endpoints[name], &Endpoint{}).whole }
	var hashKey string
	if d.UsesStoredKey {
		hashKey = v.hashKey
	}
	return &pipeline.Connection{
		Connection: engine.Connection{
			Name: d.Name, Source: end(d.Source), Dest: end(d.Dest), Streams: d.selection(), HashKey: hashKey,
			StopsOnSchemaChange: d.OnSchemaChange == StopOnSchemaChange, Retries: engine.DefaultRetries,
		},
		SourceName: d.Source, DestName: d.Dest, Schedule: d.Schedule, Timezone: d.Timezone, Follow: d.Follow, Verify: d.Verify, Confined: true,
	}
}

func (o StreamOptions) check(stream string) error {
	if o.Select != nil && len(o.Select) == 0 {
		return protocol.Configf("stream %s: no column is chosen", stream).WithHint("choose some, or untick the stream and leave its columns as they were")
	}
	if !slices.Contains([]plan.Names{"", "source", plan.SnakeCase}, o.Names) {
		return protocol.Configf("stream %s: there are no names %q", stream, o.Names).WithHint("write snake_case or source")
	}
	_, err := plan.ParseMode(string(cmp.Or(o.Mode, plan.Auto)))
	return err
}

// checkAlone refuses the settings that are wrong whatever the two ends are.
func (d *Draft) checkAlone() error {
	for _, schedule := range []string{d.Schedule, d.Verify} {
		if _, err := pipeline.ParseSchedule(cmp.Or(schedule, "@daily"), d.Timezone); err != nil {
			return err
		}
	}
	if !slices.Contains([]string{"", "apply", StopOnSchemaChange}, d.OnSchemaChange) {
		return protocol.Configf("on_schema_change is %q", d.OnSchemaChange).WithHint("write apply or stop")
	}
	// Left to mean "all", an emptied list would let out every table.
	if d.Streams != nil && len(d.Streams) == 0 {
		return protocol.Configf("no stream is chosen").WithHint("choose at least one")
	}
	return nil
}

// Hashes reports whether a stream that is synced has a hashed column.
func (d *Draft) Hashes() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(d.Streams)), func(o StreamOptions) bool { return len(o.Hash) > 0 })
}
