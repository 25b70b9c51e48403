package httpsource

import (
	"bytes"
	"context"
	"errors"
	"math"
	"time"

	"github.com/lighterdata/lighter/connectors/internal/template"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// A reader reads one stream, and reuses its buffers from page to page.
type reader struct {
	*stream
	api *api
	// budget, if set, is how many more pages a sample may fetch, its parents' included.
	budget *int
	// whole makes a sample one window.
	whole bool
	// progress is nil in a full read.
	progress *progress
	// since is the position that it reads from.
	since int64

	// eager allows fetching ahead, which a parent must not do while its children are read.
	eager   bool
	ahead   chan download
	fetched int
	buffers [2]bytes.Buffer
	page    page
	shaped  []byte

	// ignored says that the last series of pages had one of the statuses that mean no records.
	ignored bool
	// second asks for pages again. It is made when it is first needed.
	second *reader
}

func (a *api) newReader(s *stream) *reader { return &reader{stream: s, api: a, since: unbounded} }

var errSpent = errors.New("the sample is complete")

func (r *reader) spend() error {
	if r.budget == nil {
		return nil
	}
	*r.budget--
	if *r.budget < 0 {
		return errSpent
	}
	return nil
}

func (a *api) read(ctx context.Context, s *stream, req *sdk.Request, out *sdk.Emitter) error {
	r := a.newReader(s)
	r.eager = true
	ctx, cancel := context.WithCancel(ctx)
	defer func() {
		cancel()
		if r.ahead != nil { // a failure left it under way
			<-r.ahead
		}
	}()
	if !req.Incremental {
		return r.readAll(ctx, out.Raw)
	}
	p, err := a.resume(s, req, out)
	if err != nil {
		return err
	}
	again, err := a.checkCredentials(ctx, p)
	if err != nil {
		return err
	}
	if !again {
		if err := r.readNew(ctx, p); err != nil {
			return err
		}
		again, err = a.checkReset(ctx, p)
		if err != nil {
			return err
		}
	}
	if again {
		return a.read(ctx, s, withoutState(req), out)
	}
	return p.finish()
}

func withoutState(req *sdk.Request) *sdk.Request {
	first := *req
	first.State = nil
	return &first
}

// readNew sends the records that a saved state does not have.
func (r *reader) readNew(ctx context.Context, p *progress) error {
	if p.nulls {
		sdk.Infof(ctx, "stream %s has had records with a null %q, so all of its records are fetched; "+
			"set incremental.start to ask only for newer ones", r.Name, r.cursor.Cursor)
	}
	if err := r.api.startWitnesses(ctx, p); err != nil {
		return err
	}
	r.progress, r.since = p, p.since
	return r.readAll(ctx, p.out.Raw)
}

// readAll calls f with each record that is due. Parents are always read in
// full, since a child can change while its parent does not.
func (r *reader) readAll(ctx context.Context, f func([]byte) error) error {
	values, now := r.api.values(), time.Now().UnixMicro()
	if r.parent == nil {
		return r.windows(ctx, values, now, r.since, f)
	}
	parents := r.api.newReader(r.parent)
	parents.budget, parents.whole = r.budget, r.whole
	return parents.readAll(ctx, func(parent []byte) error {
		values["parent"] = parent
		var id []byte
		for _, ref := range r.refs {
			if ref.Name != "parent" {
				continue
			}
			if template.Get(parent, ref.Path) == nil {
				return protocol.Configf("a record of stream %s has nothing for %s", r.Parent, ref).WithHint("correct the placeholder")
			}
			if values.Get(ref) == nil { // it refers to no child
				return nil
			}
			id = append(append(id, values.Get(ref)...), 0)
		}
		if r.progress == nil {
			return r.windows(ctx, values, now, r.since, f)
		}
		first, since, err := r.progress.enter(id)
		if !first {
			return err
		}
		err = r.windows(ctx, values, now, since, f)
		if r.ignored {
			r.progress.leave(id)
		}
		return err
	})
}

// windows reads one parent's share of the stream, from the start or from resumed if that is later.
func (r *reader) windows(ctx context.Context, values template.Values, now, resumed int64, f func([]byte) error) error {
	k, p := r.cursor, r.progress
	if k == nil {
		return r.pages(ctx, values, f)
	}
	text, _ := k.start.Render(values, nil)
	since, ok := k.typed(text)
	if !ok || since == unbounded && k.window > 0 {
		return protocol.Configf("incremental.start must be %s", k.expected())
	}
	start := since
	since = max(start, resumed)
	if !k.isTime() {
		now = math.MaxInt64
	}
	w := &window{reader: r, since: since, overlap: map[uint64]bool{}}
	from := k.floor(min(since, now))
	if p != nil && p.nulls {
		from = k.floor(min(start, now))
	}
	if r.budget != nil && !r.whole && k.window > 0 {
		from = max(from, k.floor(now-samplePages/2*k.window))
	}
	for {
		to := now
		w.next = math.MaxInt64
		if k.window > 0 && !r.whole && from+k.window < now {
			// Windows overlap by a step, since an API may leave out either bound.
			to = from + k.window
			w.next = max(k.floor(to)-k.step, from+k.step)
		}
		values["from"], values["to"] = k.raw(from), k.raw(to)
		if p != nil {
			p.horizon = now
			if r.parent == nil {
				p.horizon = to
			}
		}
		if err := w.read(ctx, values, f); err != nil || to == now {
			return err
		}
		if p != nil && r.parent == nil && !p.awaitsOutdated() && !p.overflows() {
			if err := p.checkpoint(); err != nil {
				return err
			}
		}
		from = w.next
	}
}

// A window filters the records of one span of the cursor.
type window struct {
	*reader
	since, next int64           // where the read began, and where the next window will
	overlap     map[uint64]bool // the last window's records that this one may repeat
}

func (w *window) read(ctx context.Context, values template.Values, f func([]byte) error) error {
	k, repeats := w.cursor, w.overlap
	w.overlap = map[uint64]bool{}
	var records, withCursor int
	err := w.pages(ctx, values, func(record []byte) error {
		records++
		raw := template.Get(record, k.Cursor)
		if raw != nil {
			withCursor++
		}
		position := int64(unbounded)
		if !protocol.IsNull(raw) {
			var ok bool
			if position, ok = k.parse(raw); !ok {
				return protocol.Configf("a record's %q is not in the format that was described", k.Cursor).
					WithHint("correct incremental.format, or add cursor_format")
			}
			if position < w.since && w.budget == nil {
				return nil
			}
		}
		if w.next != math.MaxInt64 && (position >= w.next-k.step || position == unbounded) {
			w.overlap[hash(record)] = true
		}
		if len(w.overlap) > maxAppended {
			return protocol.Configf("more than the limit of %d records are in two windows", maxAppended).WithHint("remove incremental.window")
		}
		if len(repeats) > 0 && repeats[hash(record)] {
			return nil
		}
		due, err := w.isDue(values, record, raw, position)
		if !due {
			return err
		}
		return f(record)
	})
	if err == nil && records > 0 && withCursor == 0 {
		return protocol.Configf("no record has the cursor %q", k.Cursor).WithHint("correct incremental.cursor")
	}
	return err
}

// isDue reports whether a record has yet to be sent.
func (w *window) isDue(values template.Values, record, cursor []byte, position int64) (bool, error) {
	p := w.progress
	if p == nil {
		return true, nil
	}
	if position == unbounded && w.cursor.Start == "" && w.uses("from") && values["from"] == nil {
		p.nulls = true
	}
	return p.admit(record, cursor, position)
}
