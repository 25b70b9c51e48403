package httpsource

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/lighterdata/lighter/connectors/internal/template"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// This file keeps a saved cursor from being used on other data at the same address, such as another account's.

// enoughWitnesses is more than one, since two accounts may share a record.
const enoughWitnesses = 3

// credentials returns a digest of all that may say whose records a stream has. It is "" if there is
// no key to make it with, or if the API is asked for the account.
func (a *api) credentials(s *stream, protection *protocol.Protection) string {
	key := protection.Key
	if key == nil {
		key = protection.FilterKey
	}
	if key == nil || a.Account != nil {
		return ""
	}
	parts := []any{a.BaseURL, a.Auth, a.Headers}
	for _, name := range slices.Sorted(maps.Keys(a.Config)) {
		parts = append(parts, string(template.Get(a.config, name)))
	}
	for ; s != nil; s = s.parent {
		parts = append(parts, s.Path, s.Params, s.Headers, s.Body)
	}
	mac := hmac.New(sha256.New, key)
	_ = json.NewEncoder(mac).Encode(parts) // all of it was decoded from JSON
	return fmt.Sprintf("%.8x", mac.Sum(nil))
}

// checkCredentials reports whether an upsert must read everything again, since new credentials
// lead to other data. An append fails in that case.
func (a *api) checkCredentials(ctx context.Context, p *progress) (again bool, err error) {
	isChanged := p.before.Credentials != p.credentials && p.before.Credentials != "" && p.credentials != ""
	if !isChanged || p.saved == unbounded || p.before.Witnesses == nil {
		return false, nil
	}
	same, err := a.hasSameData(ctx, p, true)
	if same || err != nil {
		return false, err
	}
	const why = "its credentials have changed, and the API no longer shows the records that were read, as with another account"
	if p.dedup {
		sdk.Warnf(ctx, "%s, so all records are read again", why)
		return true, nil
	}
	return false, protocol.CodeAppendWouldRepeat.Refusef(why).
		WithHint(`its data stays as it is. Load another account under another connection name; or %s; `+
			"or if it is the same account, take \"credentials\" out of the state with `runner state set`", p.reloadHint())
}

// checkReset reports whether an upsert that has been read must read everything again, since the API has other data now.
func (a *api) checkReset(ctx context.Context, p *progress) (again bool, err error) {
	if !p.dedup || len(p.awaited) == 0 {
		return false, nil
	}
	// An API that drops its old records comes here in each run, and all windows would take a request each.
	same, err := a.hasSameData(ctx, p, p.stream.cursor.window == 0)
	if same || err != nil {
		return false, err
	}
	sdk.Warnf(ctx, "the API no longer shows the records that were read, as when it has been reset, so all records are read again")
	return true, nil
}

// startWitnesses gives the next state the saved witnesses. If there are none to keep, it takes some from behind the lookback.
func (a *api) startWitnesses(ctx context.Context, p *progress) error {
	// A user who takes the credentials out of the state does so because its witnesses were not found.
	isOverruled := p.before.Credentials == "" && p.credentials != ""
	if saved := p.before.Witnesses; saved != nil && !p.isOutdated() && !isOverruled {
		p.witnesses = witnesses{Newest: slices.Clone(saved.Newest), Spread: slices.Clone(saved.Spread)}
		p.awaited = map[uint64]bool{}
		for id, w := range saved.byID() {
			if w.Position >= p.since {
				p.awaited[id] = true
			}
		}
		return nil
	}
	if p.saved == unbounded {
		return nil
	}
	return a.lookThrough(ctx, p.stream, unbounded, func(record []byte, position int64) bool {
		if position < p.since {
			p.noteWitness(record, position)
		}
		return len(p.witnesses.Spread) < witnessesOfAKind
	})
}

var errSeenEnough = errors.New("no more records are needed")

// lookThrough calls f with the records from a position on that have a cursor, for as long as it asks for more. It sends none.
func (a *api) lookThrough(ctx context.Context, s *stream, since int64, f func(record []byte, position int64) (more bool)) error {
	r := a.newReader(s)
	r.since = since
	err := r.readAll(ctx, func(record []byte) error {
		position, hasCursor := s.cursor.parse(template.Get(record, s.cursor.Cursor))
		if hasCursor && !f(record, position) {
			return errSeenEnough
		}
		return nil
	})
	if errors.Is(err, errSeenEnough) {
		return nil
	}
	return err
}

// A search looks for the witnesses of a saved state among an API's records.
type search struct {
	*progress
	wanted map[uint64]witness
	found  map[uint64]bool
	// altered has the witnesses that the last pass met with other values, as it met them.
	altered map[uint64]fieldDigests
	// volatile has the paths of the fields that differ from one request to the next.
	volatile map[uint32]bool
	// records counts those of the last pass, and strangers those of them that are no witness and would not be sent.
	records, strangers int
}

// hasSameData reports whether the API still has the state's witnesses, or else no record that the saved cursor would hide.
// It looks from the newest witnesses on, and then, with searchAll, through all records.
func (a *api) hasSameData(ctx context.Context, p *progress, searchAll bool) (bool, error) {
	s := &search{progress: p, wanted: p.before.Witnesses.byID(), found: map[uint64]bool{}, volatile: map[uint32]bool{}}
	recent := p.since
	for _, w := range p.before.Witnesses.Newest {
		recent = min(recent, w.Position)
	}
	if err := s.pass(ctx, a, recent); err != nil || s.isDone() {
		return s.isDone(), err
	}
	if len(s.altered) > 0 {
		if err := waitForNewValues(ctx); err != nil {
			return false, err
		}
		if err := s.pass(ctx, a, recent); err != nil || s.isDone() {
			return s.isDone(), err
		}
	}
	if searchAll {
		if err := s.pass(ctx, a, unbounded); err != nil || s.isDone() {
			return s.isDone(), err
		}
	}
	if len(s.found) == 0 { // they say nothing of these records
		p.before.Witnesses = &witnesses{}
	}
	if s.records == 0 && !p.stream.cursor.isTime() {
		// Its ids may start again. An upsert gives up its cursor, and an append looks again in its next run.
		p.credentials = p.before.Credentials
		return !p.dedup, nil
	}
	return s.strangers == 0, nil
}

func (s *search) isDone() bool {
	return len(s.found) > 0 && len(s.found) >= min(enoughWitnesses, len(s.wanted))
}

func (s *search) pass(ctx context.Context, a *api, since int64) error {
	lastPass := s.altered
	s.altered, s.records, s.strangers = map[uint64]fieldDigests{}, 0, 0
	return a.lookThrough(ctx, s.stream, since, func(record []byte, position int64) bool {
		s.records++
		id := s.witnessID(s.earlierDigester, record, position)
		w, isWanted := s.wanted[id]
		if !isWanted || w.Position != position {
			if position < s.since {
				s.strangers++
			}
			return true
		}
		fields := digestFields(s.earlierDigester, record)
		if s.altered[id] == nil { // with no key, several records may have the id
			for _, path := range differingPaths(lastPass[id], fields) {
				s.volatile[path] = true
			}
		}
		if s.matches(w, fields) {
			s.found[id] = true
			return !s.isDone()
		}
		if s.altered[id] == nil {
			s.altered[id] = firstFields(fields)
		}
		s.strangers++
		return true
	})
}

// matches reports whether a record with a witness's id and position is that witness. Its fields may differ,
// as a status or a link does, only as far as another account is unlikely to have that id at that position.
func (s *search) matches(w witness, fields []uint64) bool {
	differing := slices.DeleteFunc(differingPaths(w.Fields, fields), func(path uint32) bool { return s.volatile[path] })
	switch {
	case s.stream.Key == nil || !s.stream.cursor.isTime():
		return len(differing) == 0
	case w.Position%time.Minute.Microseconds() == 0: // as in a daily report, which every account has
		return len(differing) <= len(w.Fields)/8
	}
	return len(differing) <= len(w.Fields)/2
}
