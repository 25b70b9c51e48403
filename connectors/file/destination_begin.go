package file

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/lighterdata/lighter/connectors/file/internal/manifest"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/connectors/sdk/keeper"
	"github.com/lighterdata/lighter/internal/objstore"
	"github.com/lighterdata/lighter/protocol"
)

// maxNameSize is what file systems allow one part of a path, in bytes.
const maxNameSize = 255

func now() time.Time { return time.Now().UTC().Truncate(time.Second) }

// Begin implements [sdk.Destination]. It claims the streams' names, shuts out any
// earlier writer of those streams, and finishes or removes what that left.
// Writers of the connection's other streams go on.
func (d *destination) Begin(ctx context.Context, load *sdk.Load) (sdk.Writer, error) {
	w, err := d.begin(ctx, load, now())
	if err != nil {
		return nil, err
	}
	return w, nil
}

func newWriterID() string { return strings.ToLower(rand.Text()[:12]) }

// begin takes the time at which the load began, whose date its files may have in their names.
func (d *destination) begin(ctx context.Context, load *sdk.Load, began time.Time) (*writer, error) {
	w := &writer{destination: d, load: load, run: newWriterID(), shutOut: sdk.ErrCheckpointMoved}
	w.staging = stagingPrefix(load.Connection) + w.run + "-"
	w.outputs = d.newOutputs(load, began)
	if err := w.checkNames(); err != nil {
		return nil, err
	}
	if err := d.Check(ctx); err != nil {
		return nil, err
	}

	found, err := d.listLeftovers(ctx, load.Connection)
	if err != nil {
		return nil, err
	}
	m, err := d.root.Update(ctx, func(m *manifest.Manifest) error { return w.claimAll(ctx, m) })
	if err != nil {
		return nil, err
	}
	if err := w.settle(ctx, m.Connection(load.Connection), load.Streams); err != nil {
		return nil, err
	}
	m, err = d.dropExpiredStages(ctx, m, found)
	if err != nil {
		return nil, err
	}
	if err := d.sweep(ctx, m, found); err != nil {
		return nil, err
	}
	if err := w.openSpools(); err != nil {
		return nil, err
	}
	return w, nil
}

// openSpools gives each output its encoder, and a place for its rows.
func (w *writer) openSpools() error {
	if err := w.makeSpoolFolder(); err != nil {
		return err
	}
	for _, o := range w.outputs {
		o.encoder = newEncoder(&w.cfg, o.Target, w.spools)
	}
	return nil
}

// makeSpoolFolder chooses where rows wait until their part is whole: beside the data
// if that is local, so that a rename will do, and else in the temporary folder.
func (w *writer) makeSpoolFolder() (err error) {
	if objstore.IsLocal(w.store) {
		w.spools = w.root.URL(w.staging)
		return objstore.LocalFailure(w.url(), os.MkdirAll(filepath.Dir(w.spools), 0o777))
	}
	w.tempDir, err = os.MkdirTemp("", w.tempPrefix(w.load.Connection)+w.run+"-")
	w.spools = w.tempDir + string(filepath.Separator)
	return objstore.LocalFailure(os.TempDir(), err)
}

func (w *writer) checkNames() error {
	for _, namesakes := range namesakes(w.outputs) {
		if len(namesakes) > 1 {
			return w.clash(namesakes[0], namesakes[1])
		}
	}
	for _, o := range w.outputs {
		if err := o.checkName(); err != nil {
			return o.Fail(err)
		}
	}
	return nil
}

func (d *destination) newOutputs(load *sdk.Load, began time.Time) (outputs []*output) {
	date := began.Format(time.DateOnly)
	for _, t := range load.Streams {
		claim := d.cfg.claim(t.ID)
		outputs = append(outputs, &output{Target: t, claim: claim, family: claim.On(date)})
	}
	return outputs
}

func (o *output) checkName() error {
	name := o.family.Name(1)
	if !fs.ValidPath(o.family.Stem) || strings.HasPrefix(name, manifest.Folder+"/") ||
		slices.ContainsFunc(strings.Split(o.family.Name(2), "/"), func(s string) bool { return len(s) > maxNameSize }) {
		return protocol.Configf("stream %q cannot be written to a file named %q", o.ID, name).
			WithHint(`rename the stream with "as", or change "name"`)
	}
	return nil
}

// foldedName is the same for outputs that would share a file, since many file systems ignore case.
func (o *output) foldedName() string { return strings.ToLower(o.family.Name(1)) }

// namesakes groups the outputs by their folded name.
func namesakes(outputs []*output) map[string][]*output {
	groups := map[string][]*output{}
	for _, o := range outputs {
		groups[o.foldedName()] = append(groups[o.foldedName()], o)
	}
	return groups
}

func (d *destination) clash(a, b *output) error {
	return protocol.CodeNameClash.Refusef("streams %q and %q would both be written to %s", a.ID, b.ID, d.root.URL(b.family.Name(1))).
		WithHint(`rename one stream with "as", or set "name" to "{namespace}/{stream}"`)
}

func (w *writer) claimAll(ctx context.Context, m *manifest.Manifest) error {
	c := m.Connection(w.load.Connection)
	ids := make([]protocol.StreamID, len(w.outputs))
	for i, o := range w.outputs {
		ids[i] = o.ID
	}
	c.Enter(w.run, ids, now())
	streams := make([]*manifest.Stream, len(w.outputs))
	for i, o := range w.outputs {
		if streams[i] = c.Stream(o.ID); streams[i] == nil {
			streams[i] = &manifest.Stream{StreamID: o.ID}
			c.Streams = append(c.Streams, streams[i])
		}
		streams[i].Claim = o.claim
	}
	for i, o := range w.outputs {
		if err := w.claim(ctx, m, o, streams[i]); err != nil {
			return blame(o.Target, err)
		}
	}
	return nil
}

// claim makes s the owner of every file of the output's family.
func (w *writer) claim(ctx context.Context, m *manifest.Manifest, o *output, s *manifest.Stream) error {
	for connection, c := range m.Connections {
		for _, other := range c.Streams {
			if other == s {
				continue
			}
			if !o.Adopt && o.rivals(other, connection == w.load.Connection) {
				owner := keeper.Owner{Connection: connection, Stream: other.StreamID}
				return w.existing(o.family.Name(1), owner).Refuse(w.load.Connection, o.Target)
			}
			if other.Claim == o.claim {
				other.Claim = manifest.Family{}
			}
			s.Take(other, o.family)
		}
	}
	if err := w.compare(ctx, o, s); err != nil {
		return err
	}
	for _, n := range o.unowned {
		if !o.Adopt {
			return w.notOurs(o, o.family.Name(n))
		}
		s.Add(o.family, n, "", w.run, nil)
	}
	if o.Adopt && s.Next(o.family) > 1 {
		s.Lost = false
	}
	o.afresh = o.gone && len(o.unowned) == 0 || s.Lost && !o.Replace
	if o.afresh && o.Resumes {
		return o.Fail(sdk.LostDuringLoad("deleted"))
	}
	return nil
}

// rivals reports whether another stream has, or has claimed, the output's files.
func (o *output) rivals(other *manifest.Stream, sameConnection bool) bool {
	// The connection's other streams may be in other writers, where checkNames does not see them.
	alike := sameConnection && strings.EqualFold(other.Claim.Name(1), o.claim.Name(1))
	return alike || other.Claim == o.claim || other.Next(o.family) > 1
}

// compare holds the folder against s, unless it has done so for the same s. A claim
// that listed the folder at each try would never get in between other writers' commits.
func (w *writer) compare(ctx context.Context, o *output, s *manifest.Stream) error {
	basis, err := protocol.Marshal([]any{s.Series, s.Pending, s.Obsolete})
	if err != nil || string(basis) == o.compared {
		return err
	}
	o.compared = ""
	o.unowned, err = w.unownedParts(ctx, o.family, s)
	if err == nil && !o.Replace {
		o.gone, err = w.gone(ctx, s)
	}
	if err != nil {
		return err
	}
	o.compared = string(basis)
	return nil
}

// unownedParts returns, in order, the numbers of the family's files that none of the streams wrote.
func (d *destination) unownedParts(ctx context.Context, f manifest.Family, streams ...*manifest.Stream) (unowned []int, err error) {
	err = d.listFamily(ctx, f, func(n int) error {
		if !slices.ContainsFunc(streams, func(s *manifest.Stream) bool { return s.Holds(f, n) || slices.Contains(s.Obsolete, f.Name(n)) }) {
			unowned = append(unowned, n)
		}
		return nil
	})
	slices.Sort(unowned)
	return unowned, err
}

func (w *writer) notOurs(o *output, name string) error {
	return w.existing(name, keeper.Owner{}).Refuse(w.load.Connection, o.Target)
}

// ownTrouble reports whether an error that arose at the names of one stream's files would spare the other streams.
func ownTrouble(err error) bool {
	shared := []error{context.Canceled, syscall.ENOSPC, syscall.EDQUOT, syscall.EROFS, syscall.EIO}
	return protocol.AsFailure(err).Kind != protocol.TransientError && !slices.ContainsFunc(shared, func(e error) bool { return errors.Is(err, e) })
}

// blame marks such an error as the stream's own, if it is.
func blame(t *sdk.Target, err error) error {
	if !ownTrouble(err) {
		return err
	}
	return t.Fail(err)
}
