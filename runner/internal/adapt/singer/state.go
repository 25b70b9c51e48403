package singer

import (
	"encoding/json"
	"slices"

	"github.com/lighterdata/lighter/protocol"
)

// A tap has one state for all its streams. It is carried as a GLOBAL state, cut
// into the part that names each stream and a shared rest, so that the runner
// can drop one stream's part.

// stateFormat 2 added [sharedState.Following].
const stateFormat = 2

// keySyncing is where a tap's state names the stream that it is reading.
const keySyncing = "currently_syncing"

// maxStateDepth is how deep a key may be that names a stream, as in bookmarks.ACCOUNT.STREAM.
const maxStateDepth = 3

type sharedState struct {
	Format int `json:"singer_format"`
	// Value is what names no stream.
	Value json.RawMessage `json:"value,omitempty"`
	// Following has the tap_stream_id of each stream that has kept up with the change log.
	Following []string `json:"following,omitempty"`
}

type streamState struct {
	// Value has the shape of the tap's whole state, such as {"bookmarks":{"users":...}}.
	Value object `json:"value"`
	// Version is that of the rows in the destination, and Mixed says that it holds older ones too.
	Version json.Number `json:"version,omitempty"`
	Mixed   bool        `json:"mixed,omitempty"`
}

// split cuts a tap's state into its streams' parts and the rest, which is nil if empty.
//
// The value of currently_syncing is dropped: some taps skip the streams before
// it, which a run that reads them afresh must not.
func (c *catalog) split(state json.RawMessage) (parts map[*entry]object, rest json.RawMessage) {
	o := parseObject(state)
	if o == nil {
		return nil, state
	}
	parts, left := c.splitObject(o.without(keySyncing), 1)
	if len(left) == 0 {
		return parts, nil
	}
	return parts, left.raw()
}

func (c *catalog) splitObject(o object, depth int) (parts map[*entry]object, rest object) {
	parts = map[*entry]object{}
	for _, m := range o {
		if owners := c.byName[m.key]; len(owners) == 1 && (depth > 1 || m.key != "bookmarks") {
			parts[owners[0]] = append(parts[owners[0]], m)
			continue
		}
		inner := parseObject(m.value)
		if inner == nil || depth == maxStateDepth {
			rest = append(rest, m)
			continue
		}
		innerParts, innerRest := c.splitObject(inner, depth+1)
		for e, part := range innerParts {
			parts[e] = append(parts[e], member{m.key, part.raw()})
		}
		if len(innerRest) > 0 {
			rest = append(rest, member{m.key, innerRest.raw()})
		}
	}
	return parts, rest
}

// merge returns a with the keys of b, merging the objects that both have.
func merge(a, b object) object {
	a = slices.Clone(a)
	for _, m := range b {
		i := a.index(m.key)
		if i < 0 {
			a = append(a, m)
		} else if x, y := parseObject(a[i].value), parseObject(m.value); x != nil && y != nil {
			a[i].value = merge(x, y).raw()
		} else {
			a[i] = m
		}
	}
	return a
}

// savedParts reads a state file. A LEGACY state is a tap's own, as `state set` takes it from another runner.
func (c *catalog) savedParts(file []byte) (parts map[*entry]streamState, shared sharedState, err error) {
	parts = map[*entry]streamState{}
	states, err := protocol.ParseStateFile(file)
	if err == nil && len(states) == 0 {
		return parts, shared, nil
	}
	if err == nil && states[0].Kind() == protocol.StateLegacy {
		values, rest := c.split(states[0].Data)
		for _, e := range c.entries {
			parts[e] = streamState{Value: values[e]}
		}
		return parts, sharedState{Value: rest, Following: c.logStreams()}, nil
	}
	if err == nil && states[0].Global != nil {
		shared = decode[sharedState](states[0].Global.Shared)
	}
	switch {
	case shared.Format > stateFormat:
		return nil, shared, protocol.CodeNewerFormat.Refusef("the tap's saved state is of a newer format").WithHint("upgrade the runner")
	case shared.Format < 1:
		return nil, shared, protocol.CodeStateUnreadable.Refusef("the saved state is not a Singer tap's").
			WithHint("give the tap's own state to `runner state set`, or reload every stream: add --refresh --keep-history to this command")
	case shared.Format == 1:
		shared.Following = c.logStreams()
	}
	for _, s := range states[0].Global.Streams {
		if e := c.byID[s.Descriptor.ID()]; e != nil && !protocol.IsNull(s.State) {
			parts[e] = decode[streamState](s.State)
		}
	}
	return parts, shared, nil
}

// logStreams returns all that are LOG_BASED, for a state that does not say which have kept up.
func (c *catalog) logStreams() (ids []string) {
	for _, e := range c.entries {
		if e.method() == logBased {
			ids = append(ids, e.tapID)
		}
	}
	return ids
}

// resume gives each stream its saved part, and returns the rest. Nothing is
// kept that could make the tap skip rows of a stream that is read afresh.
func (c *catalog) resume(file []byte, streams []*stream) (sharedState, error) {
	parts, shared, err := c.savedParts(file)
	if err != nil {
		return shared, err
	}
	var afresh []*stream
	var needsRest bool
	for _, s := range streams {
		if part, ok := parts[s.entry]; ok && s.incremental() && !s.whole() {
			s.saved, s.held, s.mixed = part, string(part.Version), part.Mixed
			s.resumed = true
			needsRest = needsRest || len(part.Value) == 0
		} else {
			afresh = append(afresh, s)
		}
	}
	if len(afresh) > 0 && shared.Value != nil {
		if needsRest {
			return shared, protocol.Configf("stream %s must be read from its start, but the tap's state does not show which part is whose", afresh[0].id).
				WithHint("give it a connection of its own, or reload every stream: add --refresh --keep-history to this command")
		}
		shared.Value = nil
	}
	for _, child := range afresh {
		for _, s := range streams {
			if len(s.saved.Value) == 0 || !slices.Contains(c.ancestors(child.entry), s.entry) {
				continue
			}
			if s.DestinationMode != protocol.AppendDedup {
				return shared, protocol.Configf("stream %s must be read from its start, but the tap reaches it only through the new rows of %s", child.id, s.id).
					WithHint("give it a connection of its own, or reload its parent too: add %s to this command", protocol.ReloadFlags(s.id))
			}
			s.saved.Value = nil
		}
	}
	for _, s := range streams {
		s.phase = s.phaseAtStart(shared)
	}
	return shared, nil
}

// tapState puts the parts together again. It returns nil if there is nothing to resume from.
func tapState(shared sharedState, streams []*stream) json.RawMessage {
	state := parseObject(shared.Value)
	if state == nil && shared.Value != nil {
		return shared.Value
	}
	for _, s := range streams {
		state = merge(state, s.saved.Value)
	}
	if len(state) == 0 {
		return nil
	}
	// pipelinewise-tap-postgres needs the key once it turns to the log.
	if slices.ContainsFunc(streams, func(s *stream) bool { return s.phase != logUnused }) {
		state = state.with(keySyncing, nil)
	}
	return state.raw()
}

// globalState returns the state of the incremental streams, or nil if there are
// none. The bookmark of any other stream covers rows that were not loaded, or
// that the next run must read again.
func globalState(shared sharedState, streams []*stream) *protocol.State {
	shared.Format = stateFormat
	global := &protocol.GlobalState{Shared: encode(shared)}
	for _, s := range streams {
		if s.incremental() {
			global.Streams = append(global.Streams, protocol.StreamState{Descriptor: s.id.Descriptor(), State: encode(s.saved)})
		}
	}
	if global.Streams == nil {
		return nil
	}
	return &protocol.State{Type: protocol.StateGlobal, Global: global}
}
