package config

import (
	"bytes"
	"errors"
	"io"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/lighterdata/lighter/internal/yamlsyntax"
	"github.com/lighterdata/lighter/protocol/configspec"
)

func (p *parser) yaml(data []byte) *Value {
	v := &Value{Pos: Pos{File: p.file}}
	dec := yaml.NewDecoder(bytes.NewReader(data))
	for {
		var doc yaml.Node
		if err := dec.Decode(&doc); err != nil {
			if !errors.Is(err, io.EOF) {
				p.syntaxError(data)
			}
			return v
		}
		switch next := p.node(doc.Content[0], 0); {
		case p.stopped:
			return v
		case next.IsNull():
		case v.IsNull():
			v = next
		default:
			p.problem(next.Pos, "is a second YAML document; keep one in a file")
		}
	}
}

func (p *parser) syntaxError(data []byte) {
	line, cause := yamlsyntax.Mistake(data)
	p.problem(Pos{File: p.file, Line: line}, `is not valid YAML%s: %s; indent with spaces, and quote values with punctuation, as in "${VAR}"`, pasted(data), cause)
}

func (p *parser) node(n *yaml.Node, depth int) *Value {
	v := &Value{Pos: Pos{p.file, n.Line, n.Column}}
	if !p.admit(v.Pos, depth, len(n.Value)) {
		return v
	}
	tagged := n.Style&yaml.TaggedStyle != 0
	if tagged && !strings.HasPrefix(n.Tag, "!!") || n.Tag == "!!binary" {
		p.problem(v.Pos, "YAML tags are not supported; quote a value that starts with !")
	}
	switch {
	case n.Kind == yaml.AliasNode:
		return p.node(n.Alias, depth+1)
	case n.Kind == yaml.MappingNode:
		p.mapping(v, n, depth)
	case n.Kind == yaml.SequenceNode:
		v.Kind = List
		for _, item := range n.Content {
			v.Items = append(v.Items, p.node(item, depth+1))
		}
	case n.Tag != "!!null":
		v.Kind, v.text, v.scalar = Scalar, n.Value, n.Value
		if n.Style == 0 || tagged && n.Tag != "!!str" {
			v.scalar = configspec.Text{Text: n.Value, Look: configspec.LookOf(n.Value)}
		}
		p.expand(v)
	}
	return v
}

func (p *parser) mapping(v *Value, n *yaml.Node, depth int) {
	v.Kind = Object
	seen := map[string]Pos{}
	var merged []*Value
	for i := 0; i < len(n.Content) && !p.stopped; i += 2 {
		key, value := n.Content[i], p.node(n.Content[i+1], depth+1)
		pos := Pos{p.file, key.Line, key.Column}
		p.bytes += len(key.Value)
		switch {
		case key.Kind != yaml.ScalarNode:
			p.problem(pos, "a key must be text; quote a value that starts with {")
		case key.Tag != "!!merge":
			p.add(v, seen, Member{key.Value, pos, value})
		case value.Kind == List:
			merged = append(merged, value.Items...)
		default:
			merged = append(merged, value)
		}
	}
	for _, from := range merged {
		if from.Kind != Object {
			p.problem(from.Pos, "<< takes an object or a list of them")
		}
		for _, m := range from.Members {
			if _, overridden := seen[m.Key]; !overridden {
				p.add(v, seen, m)
			}
		}
	}
}
