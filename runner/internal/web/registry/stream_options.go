package registry

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/internal/colname"
	"github.com/lighterdata/lighter/protocol"
)

// Lists reports whether Select names the columns to keep, and not those to leave out.
func (o StreamOptions) Lists() bool {
	return len(o.Select) > 0 && !strings.HasPrefix(o.Select[0], "-")
}

// Denied returns the columns that Select names to leave out.
func (o StreamOptions) Denied() (names []string) {
	for _, entry := range o.Select {
		if name, denied := strings.CutPrefix(entry, "-"); denied {
			names = append(names, name)
		}
	}
	return names
}

// exposes says what the options let through as it is, and before did not. It returns "" if there is nothing.
func (o StreamOptions) exposes(before StreamOptions) string {
	hidden := colname.NewSet(slices.Concat(o.Hash, o.Denied())...)
	hiddenBefore := slices.Concat(before.Hash, before.Denied())
	if !o.Lists() {
		if before.Lists() {
			return "the columns that its select does not list"
		}
		for _, name := range hiddenBefore {
			if !hidden.Covers(name, "") {
				return fmt.Sprintf("column %q", name)
			}
		}
		return ""
	}
	for _, name := range o.Select {
		wasHidden := colname.NewSet(hiddenBefore...).Covers(name, "") || before.Lists() && !slices.Contains(before.Select, name)
		if wasHidden && !hidden.Covers(name, "") {
			return fmt.Sprintf("column %q", name)
		}
		for _, other := range hiddenBefore {
			overlaps := LeadsInto(other, name) || LeadsInto(name, other)
			if overlaps && !hidden.Covers(name, "") && !hidden.Covers(other, "") {
				return fmt.Sprintf("column %q", other)
			}
		}
	}
	return ""
}

// LeadsInto reports whether a name such as user.email is a path into the column, in any spelling.
func LeadsInto(path, column string) bool {
	return column != "" && protocol.IsWithin(colname.Fold(path), colname.Fold(column))
}

// or fills the options that are not given from kept.
func (o StreamOptions) or(kept StreamOptions) StreamOptions {
	o.Mode = cmp.Or(o.Mode, kept.Mode)
	o.Cursor = cmp.Or(o.Cursor, kept.Cursor)
	o.As = cmp.Or(o.As, kept.As)
	o.Flatten = cmp.Or(o.Flatten, kept.Flatten)
	o.Names = cmp.Or(o.Names, kept.Names)
	o.DetectDeletes = cmp.Or(o.DetectDeletes, kept.DetectDeletes)
	if o.Key == nil {
		o.Key = kept.Key
	}
	if o.Select == nil {
		o.Select = kept.Select
	}
	if o.Hash == nil {
		o.Hash = kept.Hash
	}
	return o
}

// withoutMissing returns the options less the columns that the stream has lost since they were saved.
func (o StreamOptions) withoutMissing(saved StreamOptions, stream *protocol.Stream) StreamOptions {
	columns := protocol.Columns(stream.JSONSchema)
	missing := func(name string) bool {
		return !slices.ContainsFunc(columns, func(c protocol.Column) bool { return colname.Same(c.Name, name) })
	}
	o.Hash = slices.DeleteFunc(slices.Clone(o.Hash), func(name string) bool {
		return slices.Contains(saved.Hash, name) && missing(name)
	})
	o.Select = slices.DeleteFunc(slices.Clone(o.Select), func(entry string) bool {
		return slices.Contains(saved.Select, entry) && missing(strings.TrimPrefix(entry, "-"))
	})
	return o
}
