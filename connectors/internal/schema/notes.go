package schema

import (
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

// Notes are the content of a row's [MetaColumn]. Any database can store them.
type Notes struct {
	// Key stands for the originals of a key's values that did not fit. It must come first, since SQL looks for it there.
	Key        string                     `json:"key,omitempty"`
	Changes    []Change                   `json:"changes,omitempty"`
	Undeclared map[string]json.RawMessage `json:"undeclared,omitempty"`
	// Unchanged and Truncate are what an appended row would have meant to an upserted table.
	Unchanged []string `json:"unchanged,omitempty"`
	Truncate  bool     `json:"truncate,omitempty"`

	// HasRoundedKey says that a value of the key was rounded. It is not stored.
	HasRoundedKey bool `json:"-"`
}

// A Change is a value that its column does not hold as it came.
type Change struct {
	Field    string `json:"field"`
	Change   string `json:"change"`
	Reason   string `json:"reason"`
	Original string `json:"original"`
	// Encoding is set where the original's own text cannot be stored.
	Encoding string `json:"encoding,omitempty"`
}

// The encodings of an original: its JSON spelling, or that spelling's bytes.
const (
	encodingJSON   = "json"
	encodingBase64 = "base64"
)

// Reset empties the notes.
func (n *Notes) Reset() { *n = Notes{} }

// Change notes what the destination did to a value.
func (n *Notes) Change(field string, outcome row.Outcome, raw []byte) {
	c := protocol.Change{Field: field, Change: protocol.ChangeNulled, Reason: protocol.ReasonDestinationTypecast}
	if outcome == row.Altered {
		c.Change, c.Reason = protocol.ChangeTruncated, protocol.ReasonDestinationSerialization
	}
	n.Add(c, raw)
}

// Add notes a change, given the original as JSON.
func (n *Notes) Add(c protocol.Change, raw []byte) {
	note := Change{Field: Storable(c.Field), Change: Storable(c.Change), Reason: Storable(c.Reason), Original: string(raw)}
	if !utf8.Valid(raw) {
		note.Original, note.Encoding = base64.StdEncoding.EncodeToString(raw), encodingBase64
	} else if raw[0] == '"' {
		if text, outcome := storableAs(anyText, raw); outcome == row.Fits {
			note.Original = string(text)
		} else {
			note.Encoding = encodingJSON
		}
	}
	n.Changes = append(n.Changes, note)
}

// DigestKey sets Key from the changes to the key's fields.
func (n *Notes) DigestKey(fields []string) {
	var originals []string
	for _, name := range fields {
		if i := slices.IndexFunc(n.Changes, func(c Change) bool { return c.Field == Storable(name) }); i >= 0 {
			originals = append(originals, name, n.Changes[i].Original)
		}
	}
	n.Key = ""
	if originals != nil {
		n.Key = Digest(originals...)[:32]
	}
}

// AddUndeclared keeps a field that has no column, and reports whether that changed it.
func (n *Notes) AddUndeclared(name string, raw []byte) bool {
	if n.Undeclared == nil {
		n.Undeclared = map[string]json.RawMessage{}
	}
	clean, outcome := storableAs(anyJSON, raw)
	if _, repeated := n.Undeclared[Storable(name)]; repeated || outcome == row.Unfit {
		n.Change(name, row.Unfit, raw)
		return true
	}
	n.Undeclared[Storable(name)] = clean
	if outcome == row.Altered {
		n.Change(name, outcome, raw)
	}
	return outcome != row.Fits
}

var anyJSON = protocol.Type{Kind: protocol.KindJSON}

// storableAs returns the text of a JSON value as any database can hold it in a column of type t.
func storableAs(t protocol.Type, raw []byte) ([]byte, row.Outcome) {
	var parser row.Parser
	var value row.Value
	outcome := parser.Parse(&t, raw, &value)
	return value.Text, outcome
}

// JSON returns the notes as they are stored, or nil if there are none.
func (n *Notes) JSON() []byte {
	if len(n.Changes)+len(n.Undeclared)+len(n.Unchanged) == 0 && !n.Truncate {
		return nil
	}
	b, _ := protocol.Marshal(n) // the scanner and the parser have checked the raw parts
	return b
}

// Storable returns a name with U+FFFD for what a database may refuse.
func Storable(name string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(name, "\uFFFD"), "\x00", "\uFFFD")
}

// OriginalText undoes [Change.Encoding]. What is not valid Unicode becomes U+FFFD, as it does in any record's text.
func (c *Change) OriginalText() string {
	raw := []byte(c.Original)
	if c.Encoding == encodingBase64 {
		raw, _ = base64.StdEncoding.DecodeString(c.Original) // a load wrote it
	}
	if c.Encoding == "" || !json.Valid(raw) {
		return c.Original
	}
	if raw[0] != '"' {
		return string(raw)
	}
	var text row.Value
	parser := row.Parser{Limits: row.Unlimited}
	parser.Parse(&anyText, raw, &text)
	return string(text.Text)
}
