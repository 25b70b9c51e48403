package singer

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/go-faster/jx"

	"github.com/lighterdata/lighter/protocol"
)

// An object is a JSON object that keeps its order, its unknown keys and the
// digits of its numbers while it is edited.
type object []member

type member struct {
	key   string
	value json.RawMessage
}

// parseObject returns nil for anything but an object.
func parseObject(raw []byte) object {
	o := object{}
	at := map[string]int{}
	err := jx.DecodeBytes(raw).Obj(func(d *jx.Decoder, key string) error {
		value, err := d.Raw()
		if _, repeated := at[key]; !repeated {
			at[key], o = len(o), append(o, member{key: key})
		}
		o[at[key]].value = bytes.Clone(bytes.TrimSpace(value))
		return err
	})
	if err != nil {
		return nil
	}
	return o
}

func (o *object) UnmarshalJSON(raw []byte) error {
	*o = parseObject(raw)
	return nil
}

func (o object) MarshalJSON() ([]byte, error) { return o.raw(), nil }

func (o object) raw() json.RawMessage {
	b := []byte{'{'}
	for i, m := range o {
		if i > 0 {
			b = append(b, ',')
		}
		b = append(append(protocol.AppendString(b, m.key), ':'), m.value...)
	}
	return append(b, '}')
}

func (o object) index(key string) int {
	return slices.IndexFunc(o, func(m member) bool { return m.key == key })
}

func (o object) has(key string) bool { return o.index(key) >= 0 }

func (o object) get(key string) json.RawMessage {
	if i := o.index(key); i >= 0 {
		return o[i].value
	}
	return nil
}

func (o object) child(key string) object { return parseObject(o.get(key)) }
func (o object) text(key string) string  { return decode[string](o.get(key)) }
func (o object) is(key, raw string) bool { return string(o.get(key)) == raw }

// texts returns a list of strings, or a lone string as one.
func (o object) texts(key string) []string {
	if text := o.text(key); text != "" {
		return []string{text}
	}
	return decode[[]string](o.get(key))
}

// with returns a copy in which key has the value.
func (o object) with(key string, value any) object {
	o = slices.Clone(o)
	if !o.has(key) {
		o = append(o, member{key: key})
	}
	o[o.index(key)].value = encode(value)
	return o
}

// without returns a copy that lacks the keys.
func (o object) without(keys ...string) object {
	return slices.DeleteFunc(slices.Clone(o), func(m member) bool { return slices.Contains(keys, m.key) })
}

// decode returns the zero value for JSON of another type.
func decode[T any](raw []byte) (v T) {
	if json.Unmarshal(raw, &v) != nil {
		return *new(T)
	}
	return v
}

// encode is for values made of strings, numbers and JSON that was parsed before.
func encode(v any) json.RawMessage {
	raw, _ := protocol.Marshal(v)
	return raw
}
