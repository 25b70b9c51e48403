package seen

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
	"fmt"
	"reflect"
	"slices"

	"github.com/cespare/xxhash/v2"
	"github.com/go-faster/jx"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// A Scheme says how the digests of rows in a state were made. The zero Scheme
// covers the whole row and has no key.
//
// A state is stored in the destination too, where anyone who knows the rest of a
// row could try values against its digest. So a digest does not cover a column
// that is left out, and is keyed if it covers one that is hashed.
type Scheme struct {
	// Columns are those that a digest covers; nil for all.
	Columns []string `json:"columns,omitempty"`
	// Inner has the rules that leave fields out of some of them.
	Inner map[string]*protocol.InnerRules `json:"inner,omitempty"`
	// KeyID tells which key was used, if any.
	KeyID string `json:"key_id,omitempty"`
}

// IsZero reports whether s is the zero Scheme.
func (s Scheme) IsZero() bool { return s.Columns == nil && s.Inner == nil && s.KeyID == "" }

// Equal reports whether both schemes give a row the same digest.
func (s Scheme) Equal(other Scheme) bool {
	return s.KeyID == other.KeyID && slices.Equal(s.Columns, other.Columns) && reflect.DeepEqual(s.Inner, other.Inner)
}

// StateVersion is the format version of a state that holds s. A connector that
// knows only version 1 would take such digests for those of other rows.
func (s Scheme) StateVersion() int {
	if s.IsZero() {
		return 1
	}
	return 2
}

// A Digester makes the digests of one [Scheme]. It is not for concurrent use.
type Digester struct {
	Scheme
	covered map[string]bool
	cipher  cipher.Block // nil with no key
	block   [aes.BlockSize]byte
	decoder jx.Decoder
	buf     []byte
}

// NewDigester returns the digester for the state that a read writes.
func NewDigester(req *sdk.Request) (*Digester, error) {
	keyed := req.Incremental && len(req.Protection.Hashed) > 0 // a full refresh saves no state, and may have no key
	return newDigester(schemeOf(req), req, keyed)
}

// NewKeyedDigester is [NewDigester] with the request's key, whether or not the stream has a hashed column.
func NewKeyedDigester(req *sdk.Request) (*Digester, error) {
	return newDigester(schemeOf(req), req, true)
}

// schemeOf returns what a digest may cover.
func schemeOf(req *sdk.Request) (s Scheme) {
	if req.Protection.Hides() {
		for _, c := range req.Columns {
			s.Columns = append(s.Columns, c.Name)
		}
		slices.Sort(s.Columns)
	}
	s.Inner = req.Protection.Inner
	return s
}

func newDigester(covers Scheme, req *sdk.Request, keyed bool) (_ *Digester, err error) {
	d := &Digester{Scheme: Scheme{Columns: covers.Columns, Inner: covers.Inner}, covered: map[string]bool{}}
	for _, name := range covers.Columns {
		d.covered[name] = true
	}
	if !keyed {
		return d, nil
	}
	if d.cipher, err = aes.NewCipher(req.Protection.Key); err != nil {
		return nil, fmt.Errorf("the key for digests of hashed columns: %w", err)
	}
	d.KeyID = fmt.Sprintf("%08x", uint32(d.Seal(0)))
	return d, nil
}

// Earlier returns the digester that tells whether a row is among those that a
// saved scheme stands for.
func (d *Digester) Earlier(saved Scheme, id protocol.StreamID, req *sdk.Request) (*Digester, error) {
	// An upsert can bear a repeat, and must not miss a change in a column that has begun to pass.
	if saved.Equal(d.Scheme) || req.Dedup && !saved.IsZero() {
		return d, nil
	}
	earlier, err := newDigester(saved, req, saved.KeyID != "")
	if err != nil || earlier.KeyID != saved.KeyID {
		return nil, protocol.CodeHashKeyMissing.Refusef("its saved state was written under another hash key, so the rows that were sent cannot be told from new ones").
			WithHint("set the hash key that it had for one more run, or reload it with %s", protocol.ReloadFlags(id))
	}
	return earlier, nil
}

// Accepts reports whether digests of a saved scheme may stay in the state.
func (d *Digester) Accepts(saved Scheme) bool {
	switch {
	case saved.KeyID != d.KeyID, !reflect.DeepEqual(saved.Inner, d.Inner):
		return false
	case saved.Columns == nil:
		return d.Columns == nil
	}
	return !slices.ContainsFunc(saved.Columns, func(name string) bool { return !d.Covers(name) })
}

// Covers reports whether a digest covers the column.
func (d *Digester) Covers(column string) bool { return d.Columns == nil || d.covered[column] }

// Sum returns the digest of a record, which is a JSON object.
func (d *Digester) Sum(record []byte) uint64 { return d.Seal(xxhash.Sum64(d.Covered(record))) }

// Covered returns the bytes that stand for the covered fields of a record, valid until the next call.
func (d *Digester) Covered(record []byte) []byte {
	if d.Columns == nil {
		return record
	}
	d.buf = d.buf[:0]
	d.decoder.ResetBytes(record)
	_ = d.decoder.ObjBytes(func(in *jx.Decoder, name []byte) error { // the source has checked the record
		in.Next() // leaves out white space
		value, err := in.Raw()
		if d.covered[string(name)] {
			d.buf = AppendField(d.buf, name, d.CoveredPart(string(name), value))
		}
		return err
	})
	return d.buf
}

// CoveredPart returns a column's value less the fields inside it that are left out. If there may be some, it must be JSON.
func (d *Digester) CoveredPart(column string, value []byte) []byte {
	rules := d.Inner[column]
	if rules == nil {
		return value
	}
	return (&protocol.Protector{Rules: rules}).Append(nil, value)
}

// AppendField appends a field so that no two lists of fields give the same bytes.
func AppendField[Name string | []byte](b []byte, name Name, value []byte) []byte {
	b = append(binary.AppendUvarint(b, uint64(len(name))), name...)
	return append(binary.AppendUvarint(b, uint64(len(value))), value...)
}

// Seal returns the keyed form of an unkeyed digest, or the digest itself if the scheme has no key.
func (d *Digester) Seal(digest uint64) uint64 {
	if d.cipher == nil {
		return digest
	}
	// On an input of one block, AES is a keyed function like an HMAC, at a tenth of the cost.
	d.block = [aes.BlockSize]byte{}
	binary.BigEndian.PutUint64(d.block[:], digest)
	d.cipher.Encrypt(d.block[:], d.block[:])
	return binary.BigEndian.Uint64(d.block[:])
}
