package sqlload

import (
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

// notes are the content of a row's [MetaColumn]. Any database can store them.
type notes struct {
	// Key stands for the originals of a key's values that did not fit. It must come first: see [TextKeyNote].
	Key        string                     `json:"key,omitempty"`
	Changes    []change                   `json:"changes,omitempty"`
	Undeclared map[string]json.RawMessage `json:"undeclared,omitempty"`
	// Unchanged and Truncate are what an appended row would have meant to an upserted table.
	Unchanged []string `json:"unchanged,omitempty"`
	Truncate  bool     `json:"truncate,omitempty"`

	hasRoundedKey bool
}

type change struct {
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

func (n *notes) reset() { *n = notes{} }

// change notes what the destination did to a value.
func (n *notes) change(field string, outcome row.Outcome, raw []byte) {
	c := protocol.Change{Field: field, Change: protocol.ChangeNulled, Reason: protocol.ReasonDestinationTypecast}
	if outcome == row.Altered {
		c.Change, c.Reason = protocol.ChangeTruncated, protocol.ReasonDestinationSerialization
	}
	n.add(c, raw)
}

// add notes a change, given the original as JSON.
func (n *notes) add(c protocol.Change, raw []byte) {
	note := change{Field: storable(c.Field), Change: storable(c.Change), Reason: storable(c.Reason), Original: string(raw)}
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

// digestKey sets Key from the changes to the key's fields.
func (n *notes) digestKey(fields []string) {
	var originals []string
	for _, name := range fields {
		if i := slices.IndexFunc(n.Changes, func(c change) bool { return c.Field == storable(name) }); i >= 0 {
			originals = append(originals, name, n.Changes[i].Original)
		}
	}
	n.Key = ""
	if originals != nil {
		n.Key = digest(originals...)[:32]
	}
}

// undeclared keeps a field that has no column, and reports whether that changed it.
func (n *notes) undeclared(name string, raw []byte) bool {
	if n.Undeclared == nil {
		n.Undeclared = map[string]json.RawMessage{}
	}
	clean, outcome := storableAs(anyJSON, raw)
	if _, repeated := n.Undeclared[storable(name)]; repeated || outcome == row.Unfit {
		n.change(name, row.Unfit, raw)
		return true
	}
	n.Undeclared[storable(name)] = clean
	if outcome == row.Altered {
		n.change(name, outcome, raw)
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

func (n *notes) json() []byte {
	if len(n.Changes)+len(n.Undeclared)+len(n.Unchanged) == 0 && !n.Truncate {
		return nil
	}
	b, _ := protocol.Marshal(n) // the scanner and the parser have checked the raw parts
	return b
}

// storable returns a name with U+FFFD for what a database may refuse.
func storable(name string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(name, "\uFFFD"), "\x00", "\uFFFD")
}

func validJSON(text string) bool { return json.Valid([]byte(text)) }
