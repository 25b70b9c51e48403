package schema

import (
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// AddRecord notes what a record has beside its declared values. It comes after the changes to those.
func (n *Notes) AddRecord(r *sdk.Record) {
	upserts := r.Stream.Dedup
	if r.Meta != nil {
		for _, c := range r.Meta.Changes {
			n.Add(c, protocol.AppendString(nil, c.Original))
		}
		n.Truncate = r.Meta.Truncate
		if !upserts {
			for _, name := range r.Meta.Unchanged {
				n.Unchanged = append(n.Unchanged, Storable(name))
			}
		}
	}
	if upserts || n.HasRoundedKey {
		n.DigestKey(r.Stream.Key)
	}
	if upserts && r.Deleted { // no row will hold its other fields
		return
	}
	for _, f := range r.Undeclared {
		if n.AddUndeclared(string(f.Name), f.Value) {
			r.Flag()
		}
	}
}

// UndeclaredWarning tells the user where the fields are that have no column.
func UndeclaredWarning(stream protocol.StreamID) protocol.Notice {
	return protocol.Notice{
		Kind: protocol.NoticeWarning, Stream: stream,
		Message: `records have fields that the stream's schema does not declare; they are kept under "undeclared" in ` + MetaColumn,
	}
}

// Restore returns a stored row as a record. data is the JSON object of its columns, and gains the fields that had none.
func (n *Notes) Restore(data []byte, isDeclared func(field string) bool) ([]byte, *protocol.RecordMeta) {
	for name, value := range n.Undeclared {
		if isDeclared(name) {
			continue
		}
		data = data[:len(data)-1]
		if len(data) > len("{") {
			data = append(data, ',')
		}
		data = append(protocol.AppendString(data, name), ':')
		data = append(append(data, value...), '}')
	}
	meta := &protocol.RecordMeta{}
	for _, c := range n.Changes {
		meta.Changes = append(meta.Changes, protocol.Change{Field: c.Field, Change: c.Change, Reason: c.Reason, Original: c.OriginalText()})
	}
	return data, meta
}
