package slack

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-faster/jx"

	"github.com/lighterdata/lighter/connectors/internal/template"
	"github.com/lighterdata/lighter/protocol"
)

// A layout is a stream's columns. What Slack sends beyond them goes into "details".
type layout struct {
	columns   []protocol.Column
	positions map[string]int
}

var (
	channelLayout = newLayout("id name type is_archived:boolean is_general:boolean created:integer creator topic:object purpose:object details:object")
	memberLayout  = newLayout("channel_id member_id")
	userLayout    = newLayout("id team_id name real_name deleted:boolean is_bot:boolean is_admin:boolean tz updated:integer profile:object details:object")
	fileLayout    = newLayout("id name title mimetype filetype mode size:integer user created:integer url_private permalink details:object")
	messageLayout = newLayout("channel_id ts channel_name user user_name posted_at:timestamptz text plain_text subtype bot_id " +
		"thread_ts reply_count:integer latest_reply edited:object reactions:array files:array attachments:array blocks:array details:object")
)

// newLayout takes words of the form name:kind, or a name alone for a string.
func newLayout(words string) *layout {
	l := &layout{positions: map[string]int{}}
	for i, word := range strings.Fields(words) {
		name, kind, _ := strings.Cut(word+":string", ":")
		kind, _, _ = strings.Cut(kind, ":")
		c := protocol.Column{Name: name, Type: protocol.Type{Kind: protocol.Kind(kind)}}
		switch c.Type.Kind {
		case protocol.KindInteger:
			c.Type.Bits = 64
		case protocol.KindArray:
			c.Type.Elem = &protocol.Type{Kind: protocol.KindJSON}
		default:
		}
		l.columns, l.positions[name] = append(l.columns, c), i
	}
	return l
}

// A row turns Slack's objects into records, and reuses its buffers.
type row struct {
	*layout
	values, texts [][]byte // texts are setText's buffers
	details, out  []byte
	decoder       jx.Decoder
}

func newRow(l *layout) *row {
	return &row{layout: l, values: make([][]byte, len(l.columns)), texts: make([][]byte, len(l.columns))}
}

var firstBytes = map[protocol.Kind]string{
	protocol.KindString: `"`, protocol.KindBoolean: "tf", protocol.KindInteger: "-0123456789",
	protocol.KindObject: "{", protocol.KindArray: "[",
}

// load takes the fields of a valid JSON object, which must outlive the row's use.
func (r *row) load(raw []byte, without ...string) {
	clear(r.values)
	r.details = append(r.details[:0], '{')
	r.decoder.ResetBytes(raw)
	_ = r.decoder.ObjBytes(func(d *jx.Decoder, key []byte) error { // what is not an object has no fields
		d.Next() // leaves out white space
		value, err := d.Raw()
		if err != nil || value[0] == 'n' || slices.Contains(without, string(key)) {
			return err
		}
		if i, known := r.positions[string(key)]; known && string(key) != "details" && strings.IndexByte(firstBytes[r.columns[i].Type.Kind], value[0]) >= 0 {
			r.values[i] = value
		} else {
			r.details = append(append(append(protocol.AppendString(r.details, key), ':'), value...), ',')
		}
		return nil
	})
	if len(r.details) > 1 {
		r.details[len(r.details)-1] = '}'
		r.values[r.positions["details"]] = r.details
	}
}

func (r *row) get(name string) []byte  { return r.values[r.positions[name]] }
func (r *row) text(name string) string { return template.String(r.get(name)) }

// setText sets a column to text, or to null if that is empty.
func (r *row) setText(name, text string) {
	i := r.positions[name]
	r.values[i] = nil
	if text != "" {
		r.texts[i] = protocol.AppendString(r.texts[i][:0], text)
		r.values[i] = r.texts[i]
	}
}

// encode returns the record, valid until the next call. Nulls are written, so
// that a destination which merges rows forgets what has been removed.
func (r *row) encode() []byte {
	b := append(r.out[:0], '{')
	for i, c := range r.columns {
		b = append(protocol.AppendString(b, c.Name), ':')
		if r.values[i] == nil {
			b = append(b, "null"...)
		}
		b = append(appendUnindented(b, r.values[i]), ',')
	}
	b[len(b)-1], r.out = '}', b
	return b
}

// appendUnindented drops line breaks and indentation, which valid JSON has only between tokens.
func appendUnindented(b, value []byte) []byte {
	if bytes.IndexByte(value, '\n') < 0 {
		return append(b, value...)
	}
	for line := range bytes.Lines(value) {
		b = append(b, bytes.Trim(line, " \t\r\n")...)
	}
	return b
}
