package relay

import (
	"slices"
	"strings"

	"github.com/lighterdata/lighter/internal/suggest"
	"github.com/lighterdata/lighter/protocol"
)

// mayDoubt reports whether the stream's records must be held back until [reshaper.doubt] has been asked.
func (r *reshaper) mayDoubt() bool { return len(r.watches) > 0 || len(r.unseenRenames) > 0 }

// doubt returns the reason why the records so far must not reach the destination, or nil.
func (r *reshaper) doubt() error {
	for _, w := range r.watches {
		if failure := w.Doubt(); failure != nil {
			return failure
		}
	}
	return r.checkRenames()
}

// checkRenames refuses a nested path in rename that neither the plan nor the first records have.
func (r *reshaper) checkRenames() error {
	if len(r.unseenRenames) == 0 || !r.hasRecords || r.foundFields == maxFoundFields {
		return nil
	}
	paths := r.fields.paths()
	for _, rename := range r.unseenRenames {
		isSlip := slices.ContainsFunc(paths, func(path string) bool { return suggest.IsSlip(rename.Path, path) })
		if !slices.Contains(paths, rename.Path) && (isSlip || rename.Exact && r.fields.showsWayTo(rename.Path)) {
			return protocol.Configf("no record so far has the field %q%s, which rename names", rename.Path, suggest.DidYouMean(rename.Path, paths)).
				WithHint("correct the name; if the field is rare, rename it after a run has loaded it. The fields are: %s", suggest.List(paths))
		}
	}
	r.unseenRenames = nil
	return nil
}

// paths returns those of the fields and of all the fields inside them, as options spell them.
func (fs *fields) paths() (paths []string) {
	for _, f := range fs.list {
		paths = append(paths, strings.Join(f.segments, "."))
		paths = append(paths, f.inside.paths()...)
	}
	return paths
}

// showsWayTo is false if the path leads through a field that has been only null or empty, which tells nothing of what is inside.
func (fs *fields) showsWayTo(path string) bool {
	for _, f := range fs.list {
		if rest, isInside := strings.CutPrefix(path, f.name()+"."); isInside {
			return f.inside.showsWayTo(rest)
		}
	}
	return len(fs.list) > 0
}
