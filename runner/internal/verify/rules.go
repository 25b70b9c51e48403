package verify

// This file says when a key is wrong.

// sourceRows returns how many of the source's records of a key are rows that a copy must have.
func (s *stream) sourceRows(r *round) int64 {
	switch {
	case s.Rule != LastOfEachKey:
		return r.source.rows
	case r.source.rows == 0 || r.last.deleted:
		return 0
	}
	return 1
}

// differences holds one round against the stream's rule.
func (s *stream) differences(r *round) Counts {
	switch {
	case r.dest.rows == 0:
		return Counts{Missing: s.sourceRows(r)}
	case s.Rule == SameRows:
		different := min(r.lacking, r.surplus)
		return Counts{Missing: r.lacking - different, Extra: r.surplus - different, Different: different}
	case s.Rule.keepsHistory():
		return s.differencesBesideHistory(r)
	case s.sourceRows(r) == 0:
		return Counts{Extra: r.dest.rows}
	case s.Scope == KeysOnly:
		return Counts{}
	case r.last.stored:
		return Counts{Extra: r.dest.rows - 1}
	}
	return Counts{Different: 1, Extra: r.dest.rows - 1}
}

// differencesBesideHistory calls a row different if the destination has another version in its place.
func (s *stream) differencesBesideHistory(r *round) Counts {
	different := min(r.lacking, r.surplus-r.repeated)
	counts := Counts{Missing: r.lacking - different, Different: different}
	if s.Rule == EachVersionOnce {
		counts.Extra = r.repeated
	}
	return counts
}

// isNewer reports whether the key has changed at the source since the last run, so that the next one makes it right.
//
// Some sources send again rows that have not changed. A row that comes with those, and has a lower
// cursor than one of them, is no newer than they are. It must not be appended though, since the next run does that.
func (s *stream) isNewer(k *key) bool {
	switch {
	case s.truncated:
		return true
	case !k.pending || k.unchanged != 0:
		return false
	}
	isBehindResent := k.cursor < s.highestResent
	return s.Rule.keepsHistory() || !isBehindResent
}

// unexplained returns the differences of the first round that no change since the last run explains.
func (s *stream) unexplained(k *key) Counts {
	first := &k.rounds[firstRound]
	if s.isNewer(k) || s.IgnoresExtra && s.sourceRows(first) == 0 {
		return Counts{}
	}
	return s.differences(first)
}

// wrong returns those that the second round found too. Values that were changing meanwhile prove nothing.
func (s *stream) wrong(k *key) Counts {
	if k.pending && k.unchanged != 0 && !k.staysWrong() {
		return Counts{}
	}
	first, second := &k.rounds[firstRound], &k.rounds[secondRound]
	before, after := s.unexplained(k), s.differences(second)
	counts := Counts{Missing: min(before.Missing, after.Missing), Extra: min(before.Extra, after.Extra)}
	if first.source == second.source && first.dest == second.dest {
		counts.Different = min(before.Different, after.Different)
	}
	return counts
}
