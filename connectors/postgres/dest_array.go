package postgres

import (
	"encoding/hex"
	"errors"

	"github.com/go-faster/jx"

	"github.com/lighterdata/lighter/connectors/internal/sqlload"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

// destAppendText appends a value as Postgres reads it.
func destAppendText(b []byte, v *row.Value) []byte {
	if v.Kind == row.Binary {
		return hex.AppendEncode(append(b, `\x`...), v.Text)
	}
	return v.AppendText(b)
}

// destMaxDimensions is Postgres's limit for an array.
const destMaxDimensions = 6

var (
	errDestArrayUnfit = errors.New("the array does not fit")
	destArrayEscapes  = [256]byte{'"': '"', '\\': '\\'}
)

// A destArrayParser spells a JSON array as Postgres does, if it is rectangular.
type destArrayParser struct {
	parser  row.Parser
	decoder jx.Decoder
	// literal is the array so far, and element is room for one value's text.
	literal, element []byte

	elem    *protocol.Type
	outcome row.Outcome
	// lengths holds the length of each dimension that has been seen, and depth is where the elements are.
	lengths [destMaxDimensions + 1]int
	depth   int
}

func newDestArrayParser() sqlload.ArrayParser {
	return &destArrayParser{parser: row.Parser{Limits: destLimits}}
}

func (a *destArrayParser) Convert(elem *protocol.Type, in, out *row.Value) row.Outcome {
	if in.Kind != row.JSON {
		return row.Unfit
	}
	*a = destArrayParser{parser: a.parser, literal: a.literal[:0], element: a.element, elem: elem}
	a.decoder.ResetBytes(in.Text)
	if a.dimension(&a.decoder, 1) != nil {
		return row.Unfit
	}
	*out = row.Value{Kind: row.String, Text: a.literal}
	return a.outcome
}

func (a *destArrayParser) dimension(d *jx.Decoder, depth int) error {
	if depth > destMaxDimensions {
		return errDestArrayUnfit
	}
	delimiter := byte(',')
	if a.elem.Native == "box" {
		delimiter = ';'
	}
	length := 0
	a.literal = append(a.literal, '{')
	err := d.Arr(func(d *jx.Decoder) error {
		length++
		if length > 1 {
			a.literal = append(a.literal, delimiter)
		}
		if d.Next() == jx.Array && a.elem.Kind != protocol.KindJSON {
			return a.dimension(d, depth+1)
		}
		if a.depth != 0 && a.depth != depth {
			return errDestArrayUnfit
		}
		a.depth = depth
		raw, _ := d.Raw() // it is valid JSON
		return a.add(raw)
	})
	emptyInside := length == 0 && depth > 1
	ragged := a.lengths[depth] != 0 && a.lengths[depth] != length
	if err != nil || emptyInside || ragged {
		return errDestArrayUnfit
	}
	a.lengths[depth] = length
	a.literal = append(a.literal, '}')
	return nil
}

func (a *destArrayParser) add(raw []byte) error {
	var v row.Value
	a.outcome = max(a.outcome, a.parser.Parse(a.elem, raw, &v))
	switch {
	case a.outcome == row.Unfit:
		return errDestArrayUnfit
	case v.Kind == row.Null:
		a.literal = append(a.literal, "NULL"...)
		return nil
	}
	a.element = destAppendText(a.element[:0], &v)
	a.literal = append(a.literal, '"')
	a.literal = sqlload.AppendEscaped(a.literal, a.element, &destArrayEscapes)
	a.literal = append(a.literal, '"')
	return nil
}
