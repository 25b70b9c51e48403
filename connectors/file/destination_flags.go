package file

import (
	"encoding/base64"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-faster/jx"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

// This file flags what no format carries. The meta column then has the same form as in a SQL destination.

// A notedChange is a change as the meta column has it.
type notedChange struct {
	Field    string `json:"field"`
	Change   string `json:"change"`
	Reason   string `json:"reason"`
	Original string `json:"original,omitempty"`
	// Encoding is "json" if Original is a value's JSON spelling, and "base64" if it is that spelling's bytes.
	Encoding string `json:"encoding,omitempty"`
}

type notes struct {
	Changes []notedChange `json:"changes"`
}

// noted returns a change with an original that is valid Unicode.
func noted(c protocol.Change) notedChange {
	n := notedChange{Field: c.Field, Change: c.Change, Reason: c.Reason, Original: c.Original}
	switch {
	case c.Reason != protocol.ReasonDestinationSerialization:
	case utf8.ValidString(c.Original):
		n.Encoding = "json"
	default:
		n.Original, n.Encoding = base64.StdEncoding.EncodeToString([]byte(c.Original)), "base64"
	}
	return n
}

// carried returns the record as a file can hold it, with a change for each value that it cannot.
func carried(r *sdk.Record) (*sdk.Record, error) {
	changes := inexactValues(r)
	kept := r
	if !isUnicode(r) {
		data, mended, err := mendUnicode(r.AppendData(nil))
		if err != nil {
			return nil, err
		}
		changes = append(changes, mended...)
		kept, err = newFieldSplitter(r.Stream).split(data)
		if err != nil {
			return nil, err
		}
	}
	if len(changes) == 0 {
		return r, nil
	}
	r.Flag()
	if r.Meta != nil {
		changes = slices.Concat(r.Meta.Changes, changes)
	}
	kept.Meta = &protocol.RecordMeta{Changes: changes}
	return kept, nil
}

// inexactValues returns a change for each value that the record's JSON could not express, such as JSON's own null.
func inexactValues(r *sdk.Record) (changes []protocol.Change) {
	if r.Meta == nil {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(r.Meta.Exact)) {
		i := slices.IndexFunc(r.Stream.Columns, func(c protocol.Column) bool { return c.Name == name })
		isJSON := i >= 0 && r.Stream.Columns[i].Type.Kind == protocol.KindJSON
		c := protocol.Change{Field: name, Change: protocol.ChangeTruncated, Reason: protocol.ReasonDestinationTypecast, Original: r.Meta.Exact[name]}
		switch {
		case isJSON && strings.TrimSpace(c.Original) == "null":
			c.Change = protocol.ChangeNulled
		case isJSON && jx.Valid([]byte(c.Original)): // only its white space differs
			continue
		}
		changes = append(changes, c)
	}
	return changes
}

// isUnicode reports whether all of the record's text is valid.
func isUnicode(r *sdk.Record) bool {
	if r.Data != nil {
		return row.WellFormed(r.Data)
	}
	for i := range r.Stream.Columns {
		v := r.Field(i)
		if v.Kind == row.String && !utf8.Valid(v.Text) || v.Kind == row.JSON && !row.WellFormed(v.Text) {
			return false
		}
	}
	return !slices.ContainsFunc(r.Undeclared, func(f protocol.Field) bool { return !row.WellFormed(f.Value) })
}

// mendUnicode returns a JSON object with U+FFFD for what is not valid Unicode, and a change for each such field.
func mendUnicode(object []byte) (mended []byte, changes []protocol.Change, err error) {
	var e jx.Encoder
	e.ObjStart()
	err = jx.DecodeBytes(object).Obj(func(d *jx.Decoder, name string) error {
		d.Next() // leaves the white space out of the value
		value, err := d.Raw()
		field := strings.ToValidUTF8(name, "\uFFFD")
		if field != name || !row.WellFormed(value) {
			changes = append(changes, protocol.Change{
				Field: field, Change: protocol.ChangeTruncated, Reason: protocol.ReasonDestinationSerialization, Original: string(value),
			})
		}
		e.FieldStart(field)
		e.Raw(row.ToWellFormed(value))
		return err
	})
	e.ObjEnd()
	return e.Bytes(), changes, err
}
