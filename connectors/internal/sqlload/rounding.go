package sqlload

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/lighterdata/lighter/connectors/internal/schema"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

// This file is for a database with [Limits.RoundsDecimals].
//
// A decimal that it cannot hold is stored as the nearest number, and the row's notes keep the
// original. Two keys may be rounded to one number. A table with a rounded key therefore has a plain
// index in place of a unique one, and its rows are told apart by the "key" in their notes too.

// A Rounder is the [Dialect] of such a database.
type Rounder interface {
	// WouldRound reports whether the change rounds any value of the table.
	WouldRound(ctx context.Context, t *Table, change Retyping) (bool, error)
}

// NearestNumber returns a decimal as an integer of 64 bits if it is one, and otherwise as a float.
func NearestNumber(decimal *row.Value) row.Value {
	if !decimal.Finite() {
		return row.Float(decimal.Float)
	}
	digits := row.ShortestDecimal(decimal.Text)
	if !slices.Contains(digits, '.') {
		n, err := strconv.ParseInt(string(digits), 10, 64)
		if err == nil {
			return row.Int(n)
		}
	}
	nearest, _ := strconv.ParseFloat(string(digits), 64) // beyond its range it is infinite
	return row.Float(nearest)
}

// IsRounded reports whether the value is a decimal whose digits [NearestNumber] does not give back.
func IsRounded(v *row.Value) bool {
	const alwaysExact = 15
	if v.Kind != row.Decimal || len(v.Text) <= alwaysExact {
		return false
	}
	nearest := NearestNumber(v)
	if nearest.Kind == row.Integer {
		return false
	}
	// A whole float in the range of integers is kept as the integer that it is, which has other digits.
	isWhole := nearest.Float == math.Trunc(nearest.Float) && math.Abs(nearest.Float) <= 1<<63
	return isWhole || strconv.FormatFloat(nearest.Float, 'f', -1, 64) != string(row.ShortestDecimal(v.Text))
}

// FieldNotes is the part of a row's notes that concerns one field.
type FieldNotes struct {
	field string
	// key has the fields of the stream's key.
	key []string
}

// rounding notes the original of a decimal. That of a key has the one spelling that all equal keys share.
func (f FieldNotes) rounding(n *schema.Notes, digits []byte) {
	if slices.Contains(f.key, f.field) {
		digits = row.ShortestDecimal(digits)
		n.HasRoundedKey = true
	}
	n.Change(f.field, row.Altered, digits)
}

func (f FieldNotes) isRounding(c schema.Change) bool {
	return c.Field == schema.Storable(f.field) && c.Change == protocol.ChangeTruncated && c.Reason == protocol.ReasonDestinationSerialization
}

// WithRounding returns a row's notes, which may be empty, with the original of a decimal.
func (f FieldNotes) WithRounding(stored string, digits []byte) (string, error) {
	return f.edit(stored, func(n *schema.Notes) { f.rounding(n, digits) })
}

// TakeRounding undoes [FieldNotes.WithRounding]. The digits are empty if the value was not rounded.
func (f FieldNotes) TakeRounding(stored string) (rest, digits string, err error) {
	rest, err = f.edit(stored, func(n *schema.Notes) {
		if i := slices.IndexFunc(n.Changes, f.isRounding); i >= 0 {
			digits = n.Changes[i].Original
			n.Changes = slices.Delete(n.Changes, i, i+1)
		}
	})
	return rest, digits, err
}

func (f FieldNotes) edit(stored string, edit func(*schema.Notes)) (string, error) {
	var n schema.Notes
	if stored != "" && json.Unmarshal([]byte(stored), &n) != nil {
		return "", fmt.Errorf("a row's %s is not as Lighter wrote it", MetaColumn)
	}
	edit(&n)
	if n.Key != "" || n.HasRoundedKey {
		n.DigestKey(f.key)
	}
	return string(n.JSON()), nil
}

// hasRoundedKeys reports whether a row of the tables has a whole key, and is still known by its note.
func (s *stream) hasRoundedKeys(ctx context.Context, tables ...*Table) (bool, error) {
	if !s.w.tr.RoundsDecimals {
		return false, nil
	}
	return s.w.anyRow(ctx, tables, fmt.Sprintf(s.w.tr.KeyNote, MetaColumn)+" <> '' AND NOT "+s.keyHasNull())
}

// admitRoundedKeys turns the unique key of a table into a plain index.
func (s *stream) admitRoundedKeys(ctx context.Context, t *Table) error {
	if !t.unique(s.key) {
		return nil
	}
	if !t.key(s.key).ours {
		return protocol.CodeTableInTheWay.Refusef("a key has more digits than the database holds, so the table's own unique key on (%s) may take two keys for one", strings.Join(s.key, ", ")).
			WithHint("make that key a plain index")
	}
	return s.weakenKey(ctx, t, KeyIndex)
}

// admitKeysToBeRounded readies a table for changes that may round its keys.
func (s *stream) admitKeysToBeRounded(ctx context.Context, t *Table, changes []Retyping) error {
	rounder, ok := s.w.Dialect.(Rounder)
	for _, c := range changes {
		if !ok || s.keyParts(c.From.Name) == 0 {
			continue
		}
		rounds, err := rounder.WouldRound(ctx, t, c)
		if err != nil {
			return err
		}
		if rounds {
			return s.admitRoundedKeys(ctx, t)
		}
	}
	return nil
}
