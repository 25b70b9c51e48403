package sqlload

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/lighterdata/lighter/connectors/sdk"
)

// A scratch table is named after its load, which holds the lock of that name while it lives.
const scratchPrefix = Prefix + "load_"

var scratchName = regexp.MustCompile(`^` + scratchPrefix + `([0-9a-f]{16})_\d+(_old)?$`)

// Retired returns a name for the table that is replaced, for a dialect that
// must rename it before it can drop it. A later load clears that name away.
func Retired(replacement *Table) Name { return Name{replacement.Schema, replacement.Table + "_old"} }

// createScratch names and creates t: as a temporary table if that is allowed and possible, or else in the schema.
func (w *writer) createScratch(ctx context.Context, t *Table, schema string, temporary bool) (err error) {
	if temporary && w.tr.TempSchema != "" {
		schema = w.tr.TempSchema
	} else if !w.locked {
		w.locked, err = w.TryLock(ctx, w.id)
		if err != nil {
			return err
		}
		if !w.locked {
			return fmt.Errorf("another session holds this load's lock, %s", w.id)
		}
	}
	w.scratches++
	t.Name = Name{schema, fmt.Sprintf("%s%s_%d", scratchPrefix, w.id, w.scratches)}
	w.scratch = append(w.scratch, t.Name)
	return w.alter(ctx, func() error { return w.Create(ctx, t) })
}

// dropScratch drops t, which may be nil or gone.
func (w *writer) dropScratch(ctx context.Context, t *Table) error {
	if t == nil {
		return nil
	}
	if err := w.drop(ctx, t.Name); err != nil {
		return err
	}
	if err := w.commit(ctx); err != nil {
		return err
	}
	w.forgetScratch(t.Name)
	return nil
}

func (w *writer) forgetScratch(name Name) {
	w.scratch = slices.DeleteFunc(w.scratch, func(n Name) bool { return n == name })
}

// sweep drops the scratch tables of loads that have died. One that it may not
// drop is left for a user who may.
func (w *writer) sweep(ctx context.Context) error {
	names, err := w.List(ctx, scratchPrefix)
	if err != nil {
		return err
	}
	for _, n := range names {
		match := scratchName.FindStringSubmatch(n.Table)
		if match == nil || match[1] == w.id {
			continue
		}
		dead, err := w.TryLock(ctx, match[1])
		if err != nil {
			return err
		}
		if !dead {
			w.metLiveLoad = true
			continue
		}
		if err := w.dropScratch(ctx, &Table{Name: n}); err != nil {
			sdk.Debugf(ctx, "table %q, which an earlier load left, was not dropped: %v", n, err)
			if err := w.rollback(ctx); err != nil {
				return err
			}
		}
		if err := w.Unlock(ctx, match[1]); err != nil {
			return err
		}
	}
	return nil
}
