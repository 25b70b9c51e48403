package drift

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

const (
	// streamName is that of every source's one stream.
	streamName = "items"
	hashKey    = "a key for the drift test"
	// patience bounds a run, so that a hang fails only its sequence.
	patience = time.Minute
)

// An endpoint is an entry of lighter.yaml.
type endpoint struct {
	Use    string         `yaml:"use"`
	Config map[string]any `yaml:"config"`
}

// A treatment is what the settings do with the email column.
type treatment string

const (
	plain   treatment = "plain"
	leftOut treatment = "left out"
	hashed  treatment = "hashed"
	renamed treatment = "renamed"
)

// settings are a stream's options.
type settings struct {
	mode string
	// table is its name in the destination.
	table string
	// cursor and key are ids of columns, or empty.
	cursor, key string
	// unwanted is the status that "where" leaves out, or empty.
	unwanted string
	email    treatment
	// emailSince is the number at which the treatment was last changed.
	emailSince    int
	detectDeletes bool
}

func (s settings) passes(r row) bool {
	return s.unwanted == "" || r.cells[statusColumn].text != s.unwanted
}

// output returns the columns that arrive, with their names in the destination.
func (s settings) output(columns []column) []column {
	var output []column
	for _, c := range columns {
		if c.id == emailColumn {
			c.since = s.emailSince
			switch s.email {
			case leftOut:
				continue
			case renamed:
				c.name = "contact"
			}
		}
		output = append(output, c)
	}
	return output
}

// A connection is one of lighter.yaml, with the model of its destination.
type connection struct {
	settings
	w     *world
	name  string
	from  source
	to    destination
	model model
	// stream is the name that the source gives it.
	stream string
	// query is the stream's SQL, if it is not a table.
	query string
}

func newFirstConnection(w *world, from source, to destination) *connection {
	c := &connection{w: w, name: "first", from: from, to: to, stream: streamName, model: model{versions: map[int]row{}}}
	c.settings = settings{mode: w.mode, table: streamName, email: plain}
	switch {
	case w.has("serial"):
		c.cursor = serialColumn
	case fromTable(w.setup):
		c.cursor = timeColumn
	}
	if !w.has("keyless") {
		c.key = serialColumn
	}
	if w.has("where") {
		c.unwanted = "draft"
	}
	if w.has("query") {
		c.stream, c.query = "listed", "SELECT * FROM items"
	}
	c.detectDeletes = w.has("detect-deletes")
	return c
}

func (c *connection) contents() contents { return c.from.contents(c.cursor) }

// streamOptions returns the stream's entry in lighter.yaml.
func (c *connection) streamOptions() map[string]any {
	source := c.contents()
	entry := map[string]any{"mode": c.mode, "as": c.table}
	if c.mode == fullHistory {
		entry["mode"] = history
	}
	nameOf := func(id string) string {
		if found, isThere := findColumn(source.columns, id); isThere {
			return found.name
		}
		return id
	}
	// A change log has a cursor of its own, and the API's is in its description.
	hasOwnCursor := source.logged || c == c.w.first && fromAPI(c.w.setup)
	if c.cursor != "" && isIncremental(c.mode) && !hasOwnCursor {
		entry["cursor"] = nameOf(c.cursor)
	}
	if c.key != "" && !c.usesPrimaryKey() {
		entry["key"] = []string{nameOf(c.key)}
	}
	if c.query != "" {
		entry["sql"] = c.query
	}
	if c.unwanted != "" {
		entry["where"] = "status <> '" + c.unwanted + "'"
	}
	if c.detectDeletes && isByKey(c.mode) {
		entry["detect_deletes"] = true
	}
	switch c.email {
	case leftOut:
		entry["select"] = []string{"-email"}
	case hashed:
		entry["hash"] = []string{"email"}
	case renamed:
		entry["rename"] = map[string]string{"email": "contact"}
	}
	return entry
}

// usesPrimaryKey reports whether the key is the one that the source declares.
func (c *connection) usesPrimaryKey() bool {
	return c == c.w.first && c.w.table != nil && c.query == "" && c.key == c.w.table.primaryKey
}

func (w *world) writePipeline() {
	endpoints, connections := map[string]endpoint{}, map[string]any{}
	for _, c := range []*connection{w.first, w.second} {
		if c == nil {
			continue
		}
		endpoints[c.name+"-source"], endpoints[c.name+"-dest"] = c.from.endpoint(), c.to.endpoint()
		entry := map[string]any{
			"source": c.name + "-source", "dest": c.name + "-dest", "retries": 0, "hash_key": hashKey,
			"streams": map[string]any{c.stream: c.streamOptions()},
		}
		if w.has("splits") {
			entry["parallelism"] = 2
		}
		connections[c.name] = entry
	}
	content, err := yaml.Marshal(map[string]any{"endpoints": endpoints, "connections": connections})
	must(err)
	must(os.WriteFile(w.path("lighter.yaml"), content, 0o644))
}

// A result is how the runner ended.
type result struct {
	code           int
	stdout, stderr string
	// overtaken says that the source changed meanwhile.
	overtaken bool
}

func (w *world) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, w.rig.runner, args...)
	cmd.Dir, cmd.WaitDelay = w.dir, time.Second
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "LIGHTER_") })
	return cmd
}

// runner runs one command in the world's folder.
func (w *world) runner(args ...string) result {
	if w.oldName == "" {
		w.writePipeline()
	}
	w.log("$ runner %s", strings.Join(args, " "))
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := w.command(ctx, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	must(cmd.Start())
	ended := make(chan struct{})
	go func() {
		_ = cmd.Wait() // the exit code says how it went
		close(ended)
	}()
	overtaken := w.duringRun != nil && w.duringRun(ended)
	<-ended
	w.tally.runs++
	if args[0] == "verify" {
		w.log("%s", stdout.String())
	}
	w.log("%s", stderr.String())
	if ctx.Err() != nil {
		fail(hungRun, "runner %s", strings.Join(args, " "))
	}
	return result{code: cmd.ProcessState.ExitCode(), stdout: stdout.String(), stderr: stderr.String(), overtaken: overtaken}
}

// load runs a command, and follows hints until one succeeds.
func (c *connection) load(command ...string) load {
	const mostStops = 3
	overtaken := false
	for stops := 0; ; stops++ {
		r := c.w.runner(command...)
		overtaken = overtaken || r.overtaken
		if r.code == 0 {
			break
		}
		if stops == mostStops {
			fail(uselessHint, "it still stops after %d hints were followed", mostStops)
		}
		command = c.followHints(command, r.stderr)
		c.w.tally.stopsFollowed++
	}
	l := loadOf(command)
	if overtaken { // what changed during a run is due by the next
		l.overtaken = true
		if c.w.runner("run", c.name).code != 0 {
			fail(uselessHint, "it stops, though the last run succeeded and nothing has changed since")
		}
	}
	return l
}

func loadOf(command []string) load {
	hasFlag := func(name string) bool {
		return slices.ContainsFunc(command, func(word string) bool { return word == name || strings.HasPrefix(word, name+"=") })
	}
	return load{
		reloads:         command[0] == "refresh" || hasFlag("--refresh"),
		keepsHistory:    hasFlag("--keep-history"),
		discardsHistory: hasFlag("--discard-history"),
		adopts:          hasFlag("--adopt"),
	}
}

func (c *connection) compare(l load) {
	if c == c.w.first && c.w.table != nil {
		c.w.table.checkAgainstDatabase()
	}
	c.w.tally.comparisons++
	c.model.check(c.settings, c.w.has("soft"), l, c.contents(), c.to.read(c.table))
}
