package registry

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/plan"
)

// Ends returns the two saved endpoints of those names.
func (v *View) Ends(source, dest string) (from, to *Endpoint, err error) {
	end := func(role protocol.Role, name string) (*Endpoint, error) {
		if e := v.endpoints[name]; e != nil && e.Role == role {
			return e, nil
		}
		return nil, protocol.Configf("there is no %s %q", role, name).WithHint("add it first; the pipeline file's endpoints serve only its own connections")
	}
	if from, err = end(protocol.RoleSource, source); err == nil {
		to, err = end(protocol.RoleDestination, dest)
	}
	return from, to, err
}

// An Offer is what a source has, and what both ends can do.
type Offer struct {
	*protocol.Catalog
	plan.Ends
	CanFollow, CanVerify bool
}

// Offer asks the source for its streams.
func (r *Registry) Offer(ctx context.Context, v *View, source, dest string) (*Offer, error) {
	from, to, err := v.Ends(source, dest)
	if err != nil {
		return nil, err
	}
	reader, err := r.Inspect(ctx, from.Role, from.Use)
	if err != nil {
		return nil, err
	}
	writer, err := r.Inspect(ctx, to.Role, to.Use)
	if err != nil {
		return nil, err
	}
	catalog, err := r.Discover(ctx, from)
	if err != nil {
		return nil, err
	}
	return &Offer{
		Catalog: catalog, Ends: plan.Ends{Source: reader.Spec, Dest: writer.Spec},
		CanFollow: r.Dispatch == nil && reader.Spec.Has(protocol.FeatureFollow) && hasLog(catalog),
		CanVerify: writer.Spec.Has(protocol.FeatureReadBack),
	}, nil
}

// ErrInFile says that a connection can be changed only in the pipeline file.
var ErrInFile = errors.New("is defined in the pipeline file")

func (r *Registry) inFile(name string) error {
	return &protocol.Failure{Kind: protocol.ConfigError, Err: fmt.Errorf("%s %w", name, ErrInFile), Hint: "edit " + r.File + "; it is reloaded when it changes"}
}

// SaveConnection creates a connection, or replaces saved if that is not nil. It
// starts no run and touches no state. offer may be nil.
//
// A stream that the edit leaves out keeps its options. One that is in both the
// edit's Streams and its Unticked takes from the second what the first does not give.
func (r *Registry) SaveConnection(ctx context.Context, v *View, edit Edit, saved *Connection, offer *Offer) (err error) {
	d, before := &edit.Draft, &Draft{}
	switch {
	case saved == nil:
		err = r.checkUnused(ctx, v, d.Name)
	case saved.Draft == nil:
		err = r.inFile(saved.Name)
	default:
		before = saved.Draft
		if edit.Basis != "" {
			err = before.checkBasis(edit.Basis)
		}
	}
	if err != nil {
		return err
	}
	if err := r.complete(ctx, v, d, before, offer); err != nil {
		return err
	}
	if saved == nil {
		return r.create(ctx, d)
	}
	if edit.Basis == "" {
		if err := d.checkStillProtected(before); err != nil {
			return err
		}
	}
	return r.replace(ctx, before, d)
}

// complete checks d, and makes it what is to be saved. before is empty for a new connection.
func (r *Registry) complete(ctx context.Context, v *View, d, before *Draft, offer *Offer) (err error) {
	if err := d.checkAlone(); err != nil {
		return err
	}
	d.UsesStoredKey = before.UsesStoredKey // under another key, its hashes would not match those that it has written
	hasNewEnds := before.Name == "" || d.Source != before.Source || d.Dest != before.Dest
	asksMore := d.Follow && !before.Follow || d.Verify != "" && before.Verify == ""
	if !hasNewEnds && !asksMore && reflect.DeepEqual(d.Streams, before.Streams) { // a schedule can be changed while the source is down
		return d.keepUnticked(before)
	}
	if offer == nil {
		if offer, err = r.Offer(ctx, v, d.Source, d.Dest); err != nil {
			return err
		}
	}
	switch {
	case d.Follow && !offer.CanFollow:
		return protocol.CodeCannotFollow.Refusef("source %s has no change log that this server can follow", d.Source).
			WithHint("set its replication to cdc if it has that setting, or use a schedule")
	case d.Verify != "" && !offer.CanVerify:
		return protocol.CodeCannotVerify.Refusef("destination %s cannot give its rows back, so it cannot be verified", d.Dest).
			WithHint("leave the schedule of verifications empty")
	}
	if err := d.resolveStreams(offer, before); err != nil {
		return err
	}
	if err := d.checkStreams(offer, before); err != nil {
		return err
	}
	if d.Hashes() && !before.Hashes() && r.Engine.HashKey == "" {
		d.UsesStoredKey = true
	}
	return d.keepUnticked(before)
}

// resolveStreams spells each stream's name in full, and gives one that is ticked again its options.
func (d *Draft) resolveStreams(offer *Offer, before *Draft) error {
	if d.Streams == nil {
		return nil
	}
	byName := map[string][]string{}
	for _, s := range offer.Streams {
		full := s.ID().Pattern()
		byName[full] = []string{full}
		if s.Namespace != "" {
			short := protocol.StreamID{Name: s.Name}.Pattern()
			byName[short] = append(byName[short], full)
		}
	}
	resolved := map[string]StreamOptions{}
	for name, o := range d.Streams {
		matches := byName[name]
		if matches == nil && d.Source == before.Source && before.knows(name) { // the source has lost it, perhaps only for now
			matches = []string{name}
		}
		if len(matches) != 1 {
			f := plan.NoMatch(name, offer.IDs())
			f.Message = fmt.Sprintf("%q is not the exact name of one stream", name)
			return f
		}
		full := matches[0]
		if _, twice := resolved[full]; twice {
			return protocol.Configf("stream %s is named twice", full).WithHint("give all its options under one name")
		}
		if err := o.check(name); err != nil {
			return err
		}
		resolved[full] = o.or(d.Unticked[full])
	}
	d.Streams = resolved
	return nil
}

// checkStreams plans the streams. It passes over the streams and columns that
// the source has lost since before was saved, whose rules must outlast their absence.
func (d *Draft) checkStreams(offer *Offer, before *Draft) error {
	present := Draft{Streams: map[string]StreamOptions{}}
	for _, stream := range offer.Streams {
		name := stream.ID().Pattern()
		o, synced := d.Streams[name]
		if !synced {
			continue
		}
		if d.Source == before.Source {
			o = o.withoutMissing(before.Options(name), &stream)
		}
		present.Streams[name] = o
	}
	if d.Streams != nil && len(present.Streams) == 0 {
		return nil
	}
	selection := present.selection()
	_, err := plan.Build(&selection, offer.Catalog, offer.Ends)
	return err
}

// FollowsLog reports whether the source may be set up to read a change log.
// It is true of a source that does not answer.
func (r *Registry) FollowsLog(ctx context.Context, c *Connection) bool {
	catalog, err := r.Discover(ctx, &Endpoint{whole: c.Source})
	return err != nil || hasLog(catalog)
}

// hasLog reports whether the streams are read from a change log, which they show by sharing one state.
func hasLog(catalog *protocol.Catalog) bool {
	return slices.ContainsFunc(catalog.Streams, func(s protocol.Stream) bool { return s.GlobalState })
}
