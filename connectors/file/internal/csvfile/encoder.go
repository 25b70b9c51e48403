package csvfile

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/go-faster/jx"

	"github.com/lighterdata/lighter/connectors/file/internal/window"
	"github.com/lighterdata/lighter/internal/infer"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

// guard goes before text that a spreadsheet would take for a formula.
const guard = '\''

// needsGuard is true of guarded text too, which makes the guard reversible.
func needsGuard(text []byte) bool {
	for _, c := range text {
		if c != guard {
			return c == '=' || c == '+' || c == '-' || c == '@' || c == '\t' || c == '\r' || c == '\n'
		}
	}
	return false
}

func needsQuotes(text []byte) bool {
	return len(text) == 0 || bytes.ContainsAny(text, ",;\"\r\n\t") || needsGuard(text) || mistakable(text)
}

// mistakable reports whether a reader could take the bare text for something else.
func mistakable(text []byte) bool {
	if c := text[0]; c-'0' <= 9 || c == ' ' || c == '\\' || c == '-' || c == '(' || bytes.HasPrefix(text, []byte("\u2212")) {
		return true
	}
	_, isBool := parseBool(text)
	return isBool
}

// An Encoder appends the fields of RFC 4180, for rows that end with a line feed. Null
// is an empty field, and the empty string is a pair of quotes.
type Encoder struct {
	// Guard keeps spreadsheets from running text as a formula.
	Guard bool
	// Tabs separates the fields with tabs, and not with commas.
	Tabs bool

	text, json []byte
}

// Delimiter returns what goes between two fields.
func (e *Encoder) Delimiter() byte {
	if e.Tabs {
		return '\t'
	}
	return ','
}

func (e *Encoder) newTokenizer(r io.Reader) *tokenizer {
	return newTokenizer(window.New(r, window.Size), syntax{delimiter: e.Delimiter(), quote: '"'})
}

// AppendHeader appends nothing if there are no columns.
func (e *Encoder) AppendHeader(b []byte, columns []protocol.Column) []byte {
	for _, c := range columns {
		b = append(e.appendText(b, []byte(c.Name), needsQuotes([]byte(c.Name))), e.Delimiter())
	}
	if len(columns) > 0 {
		b[len(b)-1] = '\n'
	}
	return b
}

// AppendValue appends one field of a column of type t. It is the same for a typed value as for its JSON.
func (e *Encoder) AppendValue(b []byte, t *protocol.Type, v *row.Value) ([]byte, error) {
	switch v.Kind {
	case row.Null:
		return b, nil
	case row.JSON:
		return e.appendJSON(b, t, v.Text)
	case row.Boolean, row.Integer:
		return v.AppendText(b), nil
	case row.Float32, row.Float64, row.Decimal:
		if v.Finite() {
			return v.AppendText(b), nil
		}
	case row.String:
		if t.Kind == protocol.KindString {
			return e.appendText(b, v.Text, len(v.Text) == 0 || hasSpecial(v.Text) || mistakable(v.Text)), nil
		}
	case row.UUID, row.Date, row.Timestamp, row.TimestampTZ, row.Time, row.TimeTZ:
		if v.Finite() && t.Kind != protocol.KindString && infer.IsText(t.Kind) { // it has nothing to quote or guard
			return v.AppendText(b), nil
		}
	case row.Binary:
	}
	e.json = v.AppendJSON(e.json[:0])
	return e.appendString(b, t, e.json)
}

// special marks the bytes that JSON escapes, and the delimiters.
var special = func() (table [256]bool) {
	for c := range table {
		table[c] = c < ' ' || c == '"' || c == '\\' || c == ',' || c == ';'
	}
	return table
}()

func hasSpecial(text []byte) bool {
	for _, c := range text {
		if special[c] {
			return true
		}
	}
	return false
}

func (e *Encoder) appendJSON(b []byte, t *protocol.Type, raw []byte) ([]byte, error) {
	switch raw[0] {
	case '"':
		return e.appendString(b, t, raw)
	case '{', '[':
		if bytes.IndexByte(raw, '\n') >= 0 { // a JSON line has a space there
			raw = bytes.ReplaceAll(raw, []byte("\n"), []byte(" "))
		}
		return append(appendDoubled(append(b, '"'), raw), '"'), nil
	}
	return append(b, raw...), nil
}

func (e *Encoder) appendString(b []byte, t *protocol.Type, raw []byte) (_ []byte, err error) {
	text := raw[1 : len(raw)-1]
	escaped := bytes.IndexByte(text, '\\') >= 0
	if escaped {
		if e.text, err = protocol.AppendUnquoted(e.text[:0], raw); err != nil {
			return b, err
		}
		text = e.text
	}
	// Where any JSON may stand, a string keeps its own quotes if it would pass for another value.
	if !infer.IsText(t.Kind) && (t.Kind == protocol.KindJSON && t.System != "" || jx.Valid(text)) {
		return append(appendDoubled(append(b, '"'), raw), '"'), nil
	}
	quote := len(text) == 0 || escaped || bytes.IndexByte(text, ',') >= 0 || bytes.IndexByte(text, ';') >= 0 ||
		t.Kind == protocol.KindString && mistakable(text)
	return e.appendText(b, text, quote), nil
}

func (e *Encoder) appendText(b, text []byte, quote bool) []byte {
	switch {
	case e.Guard && needsGuard(text):
		b = append(b, '"', guard)
	case quote:
		b = append(b, '"')
	default:
		return append(b, text...)
	}
	return append(appendDoubled(b, text), '"')
}

func appendDoubled(b, text []byte) []byte {
	start := 0
	for i, c := range text {
		if c == '"' {
			b, start = append(b, text[start:i+1]...), i
		}
	}
	return append(b, text[start:]...)
}

// Widen copies what the encoder wrote, whose rows gained fields as columns were
// added, under a header of all the columns. The old header is not in r.
func (e *Encoder) Widen(w io.Writer, r io.Reader, columns []protocol.Column) error {
	out := bufio.NewWriterSize(w, window.Size)
	_, _ = out.Write(e.AppendHeader(nil, columns)) // Flush reports it
	padding := append(bytes.Repeat([]byte{e.Delimiter()}, len(columns)), '\n')
	for t := e.newTokenizer(r); ; {
		if err := t.next(); errors.Is(err, io.EOF) {
			return out.Flush()
		} else if err != nil {
			return err
		}
		_, _ = out.Write(t.raw)
		_, _ = out.Write(padding[len(t.cells):])
	}
}
