package sqlread

import (
	"bytes"
	"compress/flate"
	"context"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/lighterdata/lighter/connectors/internal/seen"
	"github.com/lighterdata/lighter/protocol"
)

const (
	stateVersion = 1
	// MaxIDs is the most that an [IDs] may hold.
	MaxIDs = 1_000_000
)

// A Header starts the state of every SQL stream.
type Header struct {
	Version int           `json:"version"`
	Cursor  string        `json:"cursor"`
	Kind    protocol.Kind `json:"kind,omitempty"`
}

// A Start is where an incremental read begins.
type Start int

// The places to begin.
const (
	// FromNothing reads all rows for a destination that has none of them, or will replace those that it has.
	FromNothing Start = iota
	// FromState goes on from the saved state.
	FromState
	// Again reads all rows for a destination that keeps those it has.
	Again
)

// Resume decodes the saved state into v, which embeds h, and says where to begin.
func (r *Read) Resume(ctx context.Context, h *Header, v any) (Start, error) {
	now := Header{Version: stateVersion, Cursor: r.Cursor.Name, Kind: r.Cursor.Type.Kind}
	saved := struct {
		Header
		Digest seen.Scheme `json:"digest"`
	}{Header: now}
	resumed := !protocol.IsNull(r.Request.State) && string(r.Request.State) != "{}"
	if resumed {
		saved.Header = Header{}
	}
	switch err := r.Request.Resume(&saved); {
	case err != nil || saved.Version < 1:
		return 0, r.foreignState()
	case saved.Version > saved.Digest.StateVersion():
		return 0, protocol.CodeNewerFormat.Refusef("the saved state of %s has version %d, from a newer connector", r.Table.ID, saved.Version).WithHint("upgrade the connector")
	case saved.Cursor != now.Cursor:
		return 0, protocol.CodeSettingsChanged.Refusef("the cursor of %s is now %q, but its saved state is for %q", r.Table.ID, now.Cursor, saved.Cursor).
			WithHint("change the cursor back, or %s", r.reloadHint())
	}
	err := r.Request.Resume(v)
	*h = now
	switch {
	case err != nil:
		return 0, err
	case saved.Kind != "" && saved.Kind != now.Kind:
		return Again, r.ReadAgain(ctx, fmt.Sprintf("cursor %q was of kind %s and is now %s", now.Cursor, saved.Kind, now.Kind))
	case resumed:
		return FromState, nil
	case r.Request.KeepHistory:
		return Again, nil
	}
	return FromNothing, nil
}

func (r *Read) foreignState() error {
	return protocol.CodeStateUnreadable.Refusef("the saved state of %s is not one of this connector's", r.Table.ID).
		WithHint("correct it with `runner state set`, or %s", r.reloadHint())
}

func (r *Read) reloadHint() string {
	return "reload the stream with " + protocol.ReloadFlags(r.Table.ID)
}

// A Value is a value of a row, byte for byte, kept in a state.
type Value string

type binaryValue struct {
	Base64 []byte `json:"base64"`
}

// MarshalJSON implements [json.Marshaler].
func (v Value) MarshalJSON() ([]byte, error) {
	if utf8.ValidString(string(v)) {
		return protocol.Marshal(string(v))
	}
	return protocol.Marshal(binaryValue{[]byte(v)})
}

// UnmarshalJSON implements [json.Unmarshaler].
func (v *Value) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		return json.Unmarshal(data, (*string)(v))
	}
	var b binaryValue
	err := json.Unmarshal(data, &b)
	*v = Value(b.Base64)
	return err
}

// IDs are numbers in no order, which take little room in a state when they lie close together.
type IDs []uint64

// Without returns the ids that are not among the others.
func (ids IDs) Without(others IDs) IDs {
	known := newMultiset(others)
	return slices.DeleteFunc(slices.Clone(ids), func(id uint64) bool { return known[id] > 0 })
}

// Contain reports whether all the others are among the ids.
func (ids IDs) Contain(others IDs) bool { return len(others.Without(ids)) == 0 }

// MarshalText implements [encoding.TextMarshaler].
func (ids IDs) MarshalText() ([]byte, error) {
	var steps []byte
	var last uint64
	for _, id := range slices.Sorted(slices.Values(ids)) {
		steps, last = binary.AppendUvarint(steps, id-last), id
	}
	var packed bytes.Buffer
	w, _ := flate.NewWriter(&packed, flate.BestSpeed) // the level is valid
	_, _ = w.Write(steps)                             // Close reports it
	err := w.Close()
	return base64.StdEncoding.AppendEncode(nil, packed.Bytes()), err
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (ids *IDs) UnmarshalText(text []byte) error {
	packed := base64.NewDecoder(base64.StdEncoding, bytes.NewReader(text))
	steps, err := io.ReadAll(io.LimitReader(flate.NewReader(packed), (MaxIDs+1)*binary.MaxVarintLen64))
	*ids = nil
	for last := uint64(0); err == nil && len(steps) > 0; {
		step, n := binary.Uvarint(steps)
		if n <= 0 || len(*ids) == MaxIDs {
			return errors.New("a list of ids is damaged")
		}
		last, steps = last+step, steps[n:]
		*ids = append(*ids, last)
	}
	return err
}
