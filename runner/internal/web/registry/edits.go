package registry

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/lighterdata/lighter/protocol"
)

// An Edit is a connection's settings as a user sends them.
type Edit struct {
	Draft
	// Basis is the [Draft.Revision] of the settings that the user saw. An edit
	// without one may not let out a column that is hashed or left out.
	Basis string `json:"revision"`
}

// A storedDraft is a [Draft] with what the API and an export leave out.
type storedDraft struct {
	Draft
	Unticked      map[string]StreamOptions `json:"unticked,omitempty"`
	UsesStoredKey bool                     `json:"uses_stored_key,omitempty"`
}

func (d *Draft) encode() []byte { return encode(&storedDraft{*d, d.Unticked, d.UsesStoredKey}) }

func (s *storedDraft) open() *Draft {
	s.Draft.Unticked, s.Draft.UsesStoredKey = s.Unticked, s.UsesStoredKey
	return &s.Draft
}

// Revision changes with each of the settings, so that an [Edit] can say which it was made from.
func (d *Draft) Revision() string { return fmt.Sprintf("%.12x", sha256.Sum256(d.encode())) }

// Options returns those of a stream, whether or not it is synced.
func (d *Draft) Options(stream string) StreamOptions {
	if options, synced := d.Streams[stream]; synced {
		return options
	}
	return d.Unticked[stream]
}

// knows reports whether the stream is synced, or has options from when it was.
func (d *Draft) knows(stream string) bool {
	_, synced := d.Streams[stream]
	_, unticked := d.Unticked[stream]
	return synced || unticked
}

// ErrChanged says that an edit may have been made from settings which are no longer the saved ones.
var ErrChanged = errors.New("nothing was saved")

// checkBasis refuses an edit that was made from other settings than these.
func (d *Draft) checkBasis(revision string) error {
	if revision == d.Revision() {
		return nil
	}
	return changedMeanwhile(kindConnection, d.Name)
}

func changedMeanwhile(kind, name string) error {
	return &protocol.Failure{
		Kind: protocol.ConfigError, Err: fmt.Errorf("%s %s was changed in another tab or by someone else, so %w", kind, name, ErrChanged),
		Hint: "reload its settings, and make your change again",
	}
}

// checkStillProtected refuses settings that let out a column which before hashes or leaves out.
func (d *Draft) checkStillProtected(before *Draft) error {
	for _, name := range slices.Sorted(maps.Keys(d.Streams)) {
		if exposed := d.Streams[name].exposes(before.Options(name)); exposed != "" {
			return &protocol.Failure{
				Kind: protocol.ConfigError, Err: fmt.Errorf("stream %s would no longer hash or leave out %s, so %w", name, exposed, ErrChanged),
				Hint: `keep its select and hash; or, if you mean that, send the "revision" of the settings that you have read`,
			}
		}
	}
	return nil
}

// exclusively makes a change while this server makes no other. Checking an edit takes a while, so change gets the view of now.
func (r *Registry) exclusively(ctx context.Context, change func(*View) error) error {
	r.saving.Lock()
	defer r.saving.Unlock()
	v, err := r.View(ctx)
	if err != nil {
		return err
	}
	return change(v)
}

func (r *Registry) create(ctx context.Context, d *Draft) error {
	return r.exclusively(ctx, func(v *View) error {
		if _, _, err := v.Ends(d.Source, d.Dest); err != nil {
			return err
		}
		return r.save(ctx, kindConnection, d.Name, d.encode(), true)
	})
}

// replace saves d in the place of before.
func (r *Registry) replace(ctx context.Context, before, d *Draft) error {
	return r.exclusively(ctx, func(v *View) error {
		current, err := find(v.drafts, kindConnection, d.Name)
		if err != nil {
			return err
		}
		if err := current.checkBasis(before.Revision()); err != nil {
			return err
		}
		return r.save(ctx, kindConnection, d.Name, d.encode(), false)
	})
}

// keepUnticked adds the options of the streams that before had, and that d says nothing of.
func (d *Draft) keepUnticked(before *Draft) error {
	kept := map[string]StreamOptions{}
	maps.Copy(kept, before.Unticked)
	maps.Copy(kept, before.Streams)
	maps.Copy(kept, d.Unticked)
	maps.DeleteFunc(kept, func(name string, options StreamOptions) bool {
		_, synced := d.Streams[name]
		return synced || reflect.ValueOf(options).IsZero()
	})
	for _, name := range slices.Sorted(maps.Keys(kept)) {
		if err := kept[name].check(name); err != nil {
			return err
		}
		if d.Streams == nil && (StreamOptions{}).exposes(kept[name]) != "" {
			return protocol.Configf(`without "streams", stream %s would be synced with the columns that it now hashes or leaves out`, name).
				WithHint(`send "streams" too, with each stream's select and hash`)
		}
	}
	if d.Streams == nil { // all are synced, with no options
		kept = nil
	}
	d.Unticked = kept
	return nil
}
