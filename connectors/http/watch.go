package httpsource

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/lighterdata/lighter/connectors/internal/template"
	"github.com/lighterdata/lighter/protocol"
)

// A numbered page holds whatever is at its place when it is asked for. If an earlier record goes or
// moves on, another slides back onto a page that has been read. So each page is asked for
// again once the next has come. If it is the same, nothing was lost between the two.

// maxWatched is how many of the latest records a watch remembers.
const maxWatched = 1_000_000

// A watch passes on the records of one series of pages, each once.
type watch struct {
	*reader
	values template.Values
	emit   func([]byte) error

	// recent holds the latest pages, which have size records. Before them come forgotten others.
	recent          []watchedPage
	size, forgotten int
	// passed holds, by identity, the number of the page with which a record came. It is nil until records have moved.
	passed map[uint64]int
	// previous and latest have the records of the last two pages, if there is no key.
	previous, latest [][]byte
	// volatile has the paths of their fields that differ from one request to the next.
	volatile map[uint64]bool
	scratch  []byte
}

type watchedPage struct {
	address
	body uint64
	// records holds the identities of its own, and recovered those of others that were found with it.
	records, recovered []uint64
}

// counter matches the names under which an API's own links and cursors hold a page number or an offset.
var counter = regexp.MustCompile(`(?i)^\$?(page(_?(no|num|number)|\[number]|\[offset])?|offset|skip|start(_?at|_?index)?)$`)

func isCount(name, value string) bool {
	_, err := strconv.ParseUint(value, 10, 31)
	return err == nil && counter.MatchString(name)
}

// isNumbered reports whether a page is asked for by its place in the list.
func (p *Paging) isNumbered(at address) bool {
	if at.link == nil {
		return p.Type == "page" || p.Type == "offset" || isCount(p.Param, template.String(at.value))
	}
	for name, values := range at.link.Query() {
		if isCount(name, values[0]) {
			return true
		}
	}
	return false
}

// identify returns what a record is known by. An incremental read sends each version of one.
func (w *watch) identify(record []byte) uint64 {
	w.scratch = w.appendKey(w.scratch[:0], record)
	if len(w.scratch) == len(w.Key) { // it has no key
		return hash(record)
	}
	if w.progress != nil {
		w.scratch = append(append(w.scratch, 0), template.Get(record, w.cursor.Cursor)...)
	}
	return hash(w.scratch)
}

func (w *watch) identifyAll(records [][]byte) (identities []uint64) {
	for _, record := range records {
		identities = append(identities, w.identify(record))
	}
	return identities
}

// A slide is the page before the current one, when it no longer has the records that it had.
type slide struct{ records [][]byte }

// turnTo begins a page that has just come, and checks the one before it.
func (w *watch) turnTo(ctx context.Context, at address, page *page) (*slide, error) {
	isOff := w.Paging.Recheck != nil && !*w.Paging.Recheck
	if isOff || w.budget != nil || len(w.recent) > 0 && !w.Paging.isNumbered(at) {
		w.recent, w.size = nil, 0
		return nil, nil
	}
	w.recent = append(w.recent, watchedPage{address: at, body: hash(page.Body)})
	w.previous, w.latest = w.latest, w.previous[:0]
	w.forget()
	if len(w.recent) == 1 {
		return nil, nil
	}
	before := &w.recent[len(w.recent)-2]
	resp, err := w.askAgain(ctx, w.values, before.address)
	if err != nil || hash(resp.Body) == before.body {
		return nil, err
	}
	records, err := w.recordsOf(resp, w.values)
	if err != nil {
		return nil, err
	}
	switch {
	case slices.Equal(w.identifyAll(records), before.records):
		return nil, nil
	case w.Key == nil:
		return nil, w.checkWithoutKey(ctx, before.address, records, page)
	}
	w.indexPassed()
	return &slide{records}, nil
}

func (w *watch) forget() {
	for w.size > maxWatched && len(w.recent) > 2 {
		oldest := w.recent[0]
		for _, id := range slices.Concat(oldest.records, oldest.recovered) {
			if w.passed[id] == w.forgotten {
				delete(w.passed, id)
			}
			w.size--
		}
		w.recent[0] = watchedPage{}
		w.recent = w.recent[1:]
		w.forgotten++
	}
}

func (w *watch) indexPassed() {
	if w.passed != nil {
		return
	}
	w.passed = map[uint64]int{}
	for i, page := range slices.Backward(w.recent) {
		for _, id := range page.records {
			w.passed[id] = w.forgotten + i
		}
	}
}

// current is the number of the latest page, from 0.
func (w *watch) current() int { return w.forgotten + len(w.recent) - 1 }

// take passes on a record of the current page, unless it is known to be a repeat.
func (w *watch) take(record []byte, isRepeat bool) error {
	if len(w.recent) > 0 {
		id, page := w.identify(record), &w.recent[len(w.recent)-1]
		page.records = append(page.records, id)
		w.size++
		isRepeat = !w.pass(id) || isRepeat
		if w.Key == nil {
			w.latest = append(w.latest, slices.Clone(record))
		}
	}
	if isRepeat {
		return nil
	}
	return w.emit(record)
}

// pass reports whether a record is new. Until records have moved, all are.
func (w *watch) pass(id uint64) bool {
	_, known := w.passed[id]
	if !known && w.passed != nil {
		w.passed[id] = w.current()
	}
	return !known
}

// takeMissed passes on those records of an earlier page that have not been passed on yet.
func (w *watch) takeMissed(records [][]byte) error {
	page := &w.recent[len(w.recent)-1]
	for _, record := range records {
		id := w.identify(record)
		if !w.pass(id) {
			continue
		}
		page.recovered = append(page.recovered, id)
		w.size++
		if err := w.emit(record); err != nil {
			return err
		}
	}
	return nil
}

// recover goes back from a slide, if there is one, to a page that starts with a record which came before the current page.
func (w *watch) recover(ctx context.Context, s *slide) (err error) {
	if s == nil {
		return nil
	}
	records := s.records
	for i := len(w.recent) - 2; ; i-- {
		joins := len(records) > 0 && w.cameEarlier(records[0])
		if err := w.takeMissed(records); err != nil || joins {
			return err
		}
		if i == 0 {
			return w.checkRemembersAll()
		}
		if records, err = w.readAgain(ctx, w.values, w.recent[i-1].address); err != nil {
			return err
		}
	}
}

func (w *watch) cameEarlier(record []byte) bool {
	page, known := w.passed[w.identify(record)]
	return known && page < w.current()
}

// sweep reads all pages once more if records have moved, since one may have jumped
// to a page that had been read. An incremental read finds it by its cursor in the next run.
func (w *watch) sweep(ctx context.Context) error {
	if w.passed == nil || w.progress != nil {
		return nil
	}
	if err := w.checkRemembersAll(); err != nil {
		return err
	}
	for _, page := range w.recent {
		records, err := w.readAgain(ctx, w.values, page.address)
		if err != nil {
			return err
		}
		if err := w.takeMissed(records); err != nil {
			return err
		}
	}
	return nil
}

func (w *watch) checkRemembersAll() error {
	if w.forgotten == 0 {
		return nil
	}
	return w.moved(fmt.Sprintf("that can be corrected only up to %d records: use paging by cursor, or an incremental mode", maxWatched))
}

func (w *watch) moved(hint string) error {
	return &protocol.Failure{Kind: protocol.TransientError, Message: w.label + ": its records moved between pages while they were read", Hint: hint}
}
