package plan

import (
	"slices"
	"strings"

	"github.com/lighterdata/lighter/internal/colname"
)

// mayWait reports whether a rule that matches nothing can be one for streams that are yet to come.
// It cannot if, were it mistyped, one of the streams would let out what it is to protect.
func (r *rule) mayWait(streams []*Stream) bool {
	return !r.exact() && !slices.ContainsFunc(streams, r.wouldProtect)
}

// wouldProtect reports whether the rule, if it matched the stream, would keep back a column that now passes.
func (r *rule) wouldProtect(s *Stream) bool {
	protected := slices.Clone(r.Hash)
	var allowed []string
	for _, entry := range r.Select {
		if name, isDenied := strings.CutPrefix(entry, "-"); isDenied {
			protected = append(protected, name)
		} else {
			allowed = append(allowed, entry)
		}
	}
	passes := func(name string) bool {
		field, _, _ := strings.Cut(name, ".")
		return slices.ContainsFunc(s.Columns, func(c Column) bool {
			isNamed := colname.Fold(c.Name) == colname.Fold(name) || colname.Fold(c.Name) == colname.Fold(field)
			return isNamed && !c.Hash && c.InnerHash == ""
		})
	}
	lacksAllowed := slices.ContainsFunc(allowed, func(name string) bool { return !passes(name) })
	hasMoreThanAllowed := allowed != nil && !lacksAllowed && !s.Listed && len(s.Columns) > len(allowed)
	return hasMoreThanAllowed || slices.ContainsFunc(protected, passes)
}
