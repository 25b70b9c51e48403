package plan

import (
	"slices"

	"github.com/lighterdata/lighter/internal/sqlclock"
	"github.com/lighterdata/lighter/protocol"
)

// chooseComparison decides whether each load is followed by a comparison of the two ends.
func (b *builder) chooseComparison() {
	var setting *rule
	for _, r := range b.rules {
		if r.DetectDeletes != nil {
			setting = r
		}
	}
	if setting != nil && !*setting.DetectDeletes {
		return
	}
	if setting != nil {
		b.chooseDeletes(setting)
	}
	clock := b.Source.Clock
	readsAllRows := clock.Rows == protocol.ClockChangesRows && b.Mode.ByKey() && !b.ends.Dest.Has(protocol.FeatureSendsOnce)
	switch {
	case b.DetectDeletes, !b.Mode.Incremental(), readsAllRows:
	case sqlclock.AdmitsUnwrittenRows(b.Where):
		b.chooseAdmitted("where", "reads the clock or another table, or calls a function that may")
	case sqlclock.Mentions(b.Where, clock.Columns()):
		b.chooseAdmitted("where", "tests a column that depends on the clock")
	case clock.Rows != "" && b.SQL != "":
		b.chooseAdmitted("sql", "has a condition that depends on the clock")
	case clock.Rows != "":
		b.chooseAdmitted("view", "has a condition that depends on the clock")
	}
}

// chooseAdmitted sets [Stream.DetectAdmitted], or refuses a stream that would miss rows without it.
// cause says what the setting does to admit them.
func (b *builder) chooseAdmitted(setting, cause string) {
	canAppend := b.Mode == Append && !b.FollowsLog()
	canUpsert := b.Mode.ByKey() && b.LoadedKey() != nil
	if b.ends.Dest.Has(protocol.FeatureReadBack) && (canAppend || canUpsert) {
		b.DetectAdmitted = true
		return
	}
	b.fail(nil, protocol.CodeModeNotPossible.Refusef("its %s %s, so a row can come to meet it with no write, and mode %s would miss that row here", setting, cause, b.Mode).
		WithHint("write fixed values in its %s, or use mode overwrite. To test each row only when it is written, set detect_deletes: false", setting))
}

// chooseDeletes sets [Stream.DetectDeletes]. A full read and a change log see deletes without it.
func (b *builder) chooseDeletes(asked *rule) {
	logShowsAll := b.FollowsLog() && !sqlclock.DropsUnwrittenRows(b.Where)
	switch {
	case b.Mode == Overwrite, b.Mode == FullHistory, b.Mode.ByKey() && logShowsAll:
	case !b.Mode.ByKey() && asked.exact():
		b.fail(asked, protocol.CodeModeNotPossible.Refusef("detect_deletes needs mode upsert or history, and its mode is %s, which keeps every row", b.Mode).
			WithHint("set the mode to upsert, with a cursor and a key, or remove detect_deletes"))
	case !b.Mode.ByKey():
	case !b.ends.Dest.Has(protocol.FeatureReadBack):
		b.fail(asked, protocol.CodeModeNotPossible.Refusef("detect_deletes compares keys, and the destination does not declare that it can give its rows back").
			WithHint("load into one of Lighter's SQL destinations, or use mode overwrite"))
	case b.LoadedKey() == nil:
		b.fail(asked, protocol.CodeModeNotPossible.Refusef("detect_deletes needs a key of top-level columns").WithHint("name one with key:"))
	default:
		b.DetectDeletes = true
	}
}

// FollowsLog reports whether its records are the changes in a log. A shared state does not show that: every Singer tap has one.
func (s *Stream) FollowsLog() bool {
	hasDeletes := slices.ContainsFunc(protocol.Columns(s.Source.JSONSchema), func(c protocol.Column) bool {
		return c.Name == protocol.FieldCDCDeletedAt
	})
	hasOwnPosition := s.SharesState() || len(s.Cursor) > 0
	return s.Mode.Incremental() && hasDeletes && s.Source.SourceDefinedCursor && hasOwnPosition
}

// LoadedKey returns the destination's names for the key's columns. It is nil unless each is a column that is loaded.
func (s *Stream) LoadedKey() (names []string) {
	for _, path := range s.Key {
		c := s.columnOf(path)
		if c == nil {
			return nil
		}
		names = append(names, c.As)
	}
	return names
}
