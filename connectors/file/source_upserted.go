package file

import (
	"fmt"
	"maps"

	"github.com/cespare/xxhash/v2"

	"github.com/lighterdata/lighter/connectors/internal/seen"
)

// An upsert reads a file again when it comes back, so it keeps no hashes of those that are gone. If the
// stream is appended by then, the destination may have all, some or none of that file's rows.

func nameAndTime(name string, unixMicro int64) uint64 {
	return xxhash.Sum64String(fmt.Sprint(stemOf(name), "/", unixMicro))
}

// upsertedAndGone returns the next [state.Upserted].
func (m *matching) upsertedAndGone(last seen.Set) seen.Set {
	next := seen.Set{}
	maps.Copy(next, last)
	for _, sent := range m.sent {
		if m.req.Dedup && sent.heir == nil {
			next.Add(nameAndTime(sent.Name, sent.Time))
		}
	}
	for _, c := range m.changes {
		delete(next, nameAndTime(c.name, c.Written.UnixMicro()))
	}
	return next
}

// checkUpserted fails if an append is about to send one of those files.
func (m *matching) checkUpserted(upserted seen.Set) error {
	for _, c := range m.changes {
		if c.continues == nil && upserted.Has(nameAndTime(c.name, c.Written.UnixMicro())) {
			return m.refuseEdit("%s has come back since it was upserted, so its rows may be repeated", m.urlOf(c.input))
		}
	}
	return nil
}
