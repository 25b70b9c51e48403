// Package manifest keeps the record of a folder that destination-file writes to.
//
// One object says which connection owns which files, which of them are current,
// and where each connection's checkpoints stand. Every change to it is a
// compare-and-swap, so a commit is atomic over any number of streams.
//
// New data waits under [Folder] until the manifest that names it has been
// written. It then moves to its name, and [Stream.Pending] tells a reader, or
// the run after a crash, where to find it meanwhile.
package manifest

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/lighterdata/lighter/connectors/sdk/keeper"
	"github.com/lighterdata/lighter/internal/objstore"
	"github.com/lighterdata/lighter/protocol"
)

const (
	// Version is the format version of a manifest, of its schemas and of the records of splits.
	Version = 1
	// Folder holds all that is not data.
	Folder = "_lighter"
	// Name is the manifest's name in the destination.
	Name = Folder + "/manifest.json"

	// maxStalls is how often in a row a write may fail with nobody else's succeeding.
	maxStalls = 8
	// The pause before another try is random. Its bound doubles from the time that
	// a try takes, until there is room for maxRivals tries or it is maxPause.
	maxRivals = 64
	maxPause  = 5 * time.Second
)

// A Manifest is the content of [Name]. All names in it are relative to the destination.
type Manifest struct {
	Version     int                    `json:"version"`
	Connections map[string]*Connection `json:"connections"`
}

// A Connection is what one connection has in the destination.
type Connection struct {
	// Writers holds, by id, those that may commit. No two have a stream in common.
	Writers     map[string]*Writer `json:"writers,omitempty"`
	Streams     []*Stream          `json:"streams,omitempty"`
	Checkpoints keeper.List        `json:"checkpoints,omitempty"`
	Stages      []*Stage           `json:"stages,omitempty"`
}

// A Stream owns files.
type Stream struct {
	protocol.StreamID
	// Claim is the family that it writes to, with {date} still in it.
	Claim Family `json:"claim"`
	// Series are its current data, oldest first.
	Series []Series `json:"series,omitempty"`
	// Pending gives, by name, where a part waits that may not have moved yet.
	Pending map[string]string `json:"pending,omitempty"`
	// Obsolete parts have been replaced, and may not have been deleted yet.
	Obsolete []string `json:"obsolete,omitempty"`
	// Snapshot says that each run replaces all of its data.
	Snapshot bool `json:"snapshot,omitempty"`
	// Lost says that another stream adopted its files.
	Lost bool `json:"lost,omitempty"`
}

// Connection returns the named connection, which it adds if need be.
func (m *Manifest) Connection(name string) *Connection {
	if m.Connections[name] == nil {
		m.Connections[name] = &Connection{}
	}
	return m.Connections[name]
}

// Stream returns the stream, or nil.
func (c *Connection) Stream(id protocol.StreamID) *Stream {
	if i := slices.IndexFunc(c.Streams, func(s *Stream) bool { return s.StreamID == id }); i >= 0 {
		return c.Streams[i]
	}
	return nil
}

// A Root is a destination folder. It remembers the manifest that it last read or wrote.
type Root struct {
	Store objstore.Store
	// Folder is its key.
	Folder string

	cached *Manifest
	tag    string
}

// Key returns the key of a name in the manifest.
func (r *Root) Key(name string) string { return objstore.Join(r.Folder, name) }

// URL returns a name in the manifest as a user would write it.
func (r *Root) URL(name string) string { return r.Store.URL(r.Key(name)) }

// Load reads the manifest. A folder that has none gets an empty one.
func (r *Root) Load(ctx context.Context) (*Manifest, error) {
	m := &Manifest{Version: Version}
	tag, err := r.read(ctx, Name, m)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if m.Connections == nil {
		m.Connections = map[string]*Connection{}
	}
	if !m.valid() {
		return nil, r.damaged(Name)
	}
	r.cached, r.tag = m, tag
	return m, nil
}

func (r *Root) read(ctx context.Context, name string, v any) (tag string, err error) {
	data, tag, err := r.Store.Get(ctx, r.Key(name))
	if err != nil {
		return "", err
	}
	ok, err := r.decode(name, data, v)
	if err == nil && !ok {
		err = r.damaged(name)
	}
	return tag, err
}

// decode reports false for an object that is damaged, and fails for one of a newer version.
func (r *Root) decode(name string, data []byte, v any) (ok bool, err error) {
	var head struct{ Version int }
	_ = json.Unmarshal(data, &head) // what is not JSON has no version
	if err := keeper.CheckFormat(r.URL(name), head.Version, Version); err != nil {
		return false, err
	}
	return head.Version >= 1 && json.Unmarshal(data, v) == nil, nil
}

func (r *Root) damaged(name string) error {
	return protocol.CodeStateUnreadable.Refusef("%s is damaged", r.URL(name)).
		WithHint("restore it from a backup, or leave this folder as it is and sync to a new one. Do not remove %s: "+
			"it says which files are whose, and how far every connection that writes here has come", r.URL(Folder))
}

// valid reports, above all, whether every name stays inside the destination.
func (m *Manifest) valid() bool {
	outside := func(name string) bool { return !fs.ValidPath(name) }
	for _, c := range m.Connections {
		if c == nil || slices.Contains(c.Streams, nil) || slices.Contains(c.Stages, nil) || slices.Contains(slices.Collect(maps.Values(c.Writers)), nil) {
			return false
		}
		for _, s := range c.Streams {
			for name, staged := range s.Pending {
				if outside(name) || outside(staged) {
					return false
				}
			}
			if slices.ContainsFunc(s.Obsolete, outside) || slices.ContainsFunc(s.Series, func(p Series) bool {
				return outside(p.Name(1)) || p.Schema != "" && outside(schemaName(p.Schema)) || p.First < 1 || p.Last > maxPart
			}) {
				return false
			}
		}
	}
	return true
}

// Update applies change to the manifest and writes it. If someone else wrote
// first, it does so again with theirs, for as long as others get ahead. change
// should be quick, and may meet its own result if the store's answer was lost.
// The result is valid until the next call.
func (r *Root) Update(ctx context.Context, change func(*Manifest) error) (*Manifest, error) {
	stalls, lastTag := 0, ""
	for rivals := 1; ; rivals = min(2*rivals, maxRivals) {
		began := time.Now()
		m, data, err := r.prepare(ctx, change)
		if err != nil {
			return nil, err
		}
		tag, err := r.Store.Swap(ctx, r.Key(Name), data, r.tag)
		if err == nil {
			r.cached, r.tag = m, tag
			return m, nil
		}
		if r.tag != lastTag {
			stalls, lastTag = 0, r.tag
		}
		// A bucket also turns writers away when an object is written too often.
		if stalls++; stalls == maxStalls || protocol.AsFailure(err).Kind != protocol.TransientError {
			return nil, err
		}
		select {
		case <-time.After(rand.N(min(time.Duration(rivals)*time.Since(began)+time.Millisecond, maxPause))):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// prepare returns the changed manifest and its encoding.
func (r *Root) prepare(ctx context.Context, change func(*Manifest) error) (*Manifest, []byte, error) {
	fresh := r.cached == nil
	if fresh {
		if _, err := r.Load(ctx); err != nil {
			return nil, nil, err
		}
	}
	m := r.cached
	r.cached = nil // until it is known to be what the store holds
	if err := change(m); err != nil && !fresh {
		return r.prepare(ctx, change) // only what the store holds now can justify a refusal
	} else if err != nil {
		return nil, nil, err
	}
	data, err := protocol.Marshal(m)
	if len(data) > objstore.MaxSmall {
		err = protocol.Configf("%s would be larger than the limit of %d MiB", r.URL(Name), objstore.MaxSmall>>20).
			WithHint("continue in another folder")
	}
	return m, data, err
}

// Settle moves the stream's pending parts to their names and deletes its
// obsolete ones. It can be repeated, but only by the stream's [Writer]: anyone
// else might delete a name that has since been given to a new part.
func (r *Root) Settle(ctx context.Context, s *Stream) error {
	for name, staged := range s.Pending {
		if err := r.Store.Move(ctx, r.Key(staged), r.Key(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	for _, name := range s.Obsolete {
		if err := r.Store.Delete(ctx, r.Key(name)); err != nil {
			return err
		}
	}
	s.Pending, s.Obsolete = nil, nil
	return nil
}
