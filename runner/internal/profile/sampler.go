package profile

import (
	"cmp"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/axiomhq/hyperloglog"
	"github.com/go-faster/jx"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/configspec"
	"github.com/lighterdata/lighter/runner/internal/plan"
	"github.com/lighterdata/lighter/runner/internal/secret"
)

const (
	exampleCount = 3
	valueLength  = 80
)

// privateName matches what is as private as a secret, and is found only in data.
var privateName = regexp.MustCompile(`card_?(number|no)|credit_?card|social_?security|` +
	`(^|[^a-z])(pw|pin|otp|totp|auth|salt|hash|ssn|cvv|cvc|iban|dsn|session|sessionid)($|[^a-z])`)

func suggestsSecret(name string) bool {
	return configspec.MentionsSecret(name) || privateName.MatchString(configspec.Words(name))
}

// withoutPasswords hides those of the URLs in a value, whatever its column is called.
func withoutPasswords(text string) string {
	if !strings.Contains(text, "://") {
		return text
	}
	var passwords secret.Masker
	passwords.Add(configspec.URLPasswords(text)...)
	return passwords.Mask(text)
}

// A sampler gathers the figures of one stream, in memory that the sample's size does not change.
type sampler struct {
	stream            *plan.Stream
	options           *Options
	root              field
	fields            int
	truncated         bool
	records, estimate int64
}

// A field gathers the values at one path.
type field struct {
	path     string
	declared protocol.Kind
	secret   bool
	children map[string]*field
	order    []*field
	items    *field

	// objects counts the values that could have had a child, and slots the items of all arrays.
	objects, slots, values int64
	seen                   map[jx.Type]bool
	distinct               *hyperloglog.Sketch
	min, max               bound
	examples               []string
}

type bound struct {
	text   string
	number *big.Float
}

func (b bound) compare(other bound) int {
	if b.number != nil && other.number != nil {
		return b.number.Cmp(other.number)
	}
	return cmp.Compare(b.text, other.text)
}

func newSampler(stream *plan.Stream, options *Options) *sampler {
	s := &sampler{stream: stream, options: options}
	visible := map[string]bool{}
	for _, c := range stream.Columns {
		visible[c.Name] = !c.Hash && stream.Inner[c.Name] == nil
	}
	for _, c := range protocol.Columns(stream.Source.JSONSchema) {
		if visible[c.Name] {
			s.fields-- // declared columns are always described
			s.child(&s.root, c.Name).declared = c.Type.Kind
		}
	}
	return s
}

// child returns the field below parent, or nil past the limit.
func (s *sampler) child(parent *field, name string) *field {
	if f := parent.children[name]; f != nil {
		return f
	}
	if s.fields >= maxFields {
		s.truncated = true
		return nil
	}
	s.fields++
	f := &field{path: name, secret: parent.secret || suggestsSecret(name)}
	if parent != &s.root {
		f.path = fmt.Sprintf("%s.%.*s", parent.path, valueLength, name)
	}
	if parent.children == nil {
		parent.children = map[string]*field{}
	}
	parent.children[name], parent.order = f, append(parent.order, f)
	return f
}

func (s *sampler) add(fields []protocol.Field) {
	s.records++
	s.root.objects++
	for _, f := range fields {
		if name := string(f.Name); s.root.children[name] != nil || !s.stream.Restricted {
			_ = s.value(s.child(&s.root, name), jx.DecodeBytes(f.Value), 1) // the scanner has checked it
		}
	}
}

func (s *sampler) value(f *field, d *jx.Decoder, depth int) error {
	kind := d.Next()
	if f == nil || kind == jx.Null {
		return d.Skip()
	}
	if f.values++; f.seen == nil {
		f.seen, f.distinct = map[jx.Type]bool{}, hyperloglog.New()
	}
	f.seen[kind] = true
	raw, err := d.Raw()
	if err != nil {
		return err
	}
	f.distinct.Insert(raw)
	switch nested := jx.DecodeBytes(raw); {
	case kind != jx.Object && kind != jx.Array:
		if !f.secret && !s.options.NoExamples {
			s.scalar(f, kind, raw)
		}
	case depth == maxDepth:
		s.truncated = true
	case f.secret: // even its keys may be secret
	case kind == jx.Object:
		f.objects++
		return nested.Obj(func(d *jx.Decoder, name string) error { return s.value(s.child(f, name), d, depth+1) })
	default:
		f.items = cmp.Or(f.items, &field{path: f.path + "[]"})
		return nested.Arr(func(d *jx.Decoder) error {
			f.slots++
			return s.value(f.items, d, depth+1)
		})
	}
	return nil
}

func (s *sampler) scalar(f *field, kind jx.Type, raw []byte) {
	b := bound{}
	if kind == jx.String {
		raw, _ = protocol.AppendUnquoted(nil, raw)
	} else if kind == jx.Number && len(raw) <= valueLength {
		b.number, _, _ = big.ParseFloat(string(raw), 10, 4*valueLength, big.ToNearestEven)
	}
	// Masking comes before cutting, which could leave half of a secret.
	whole := s.options.Masker.Mask(withoutPasswords(string(raw)))
	if b.text = fmt.Sprintf("%.*s", valueLength, whole); b.text != whole {
		b.text += "…"
	}
	first := len(f.examples) == 0
	if first || b.compare(f.min) < 0 {
		f.min = b
	}
	if first || b.compare(f.max) > 0 {
		f.max = b
	}
	if len(f.examples) < exampleCount && !slices.Contains(f.examples, b.text) {
		f.examples = append(f.examples, b.text)
	}
}

func (s *sampler) profile() Stream {
	id := s.stream.ID()
	p := Stream{
		Version: Version, Name: id.Name, Namespace: id.Namespace, ProfiledAt: time.Now().UTC().Truncate(time.Second),
		Sampled: s.records, Estimate: s.estimate, Truncated: s.truncated, Columns: []Column{},
	}
	var below func(parent *field)
	describe := func(f *field, possible int64) {
		p.Columns = append(p.Columns, f.column(possible))
		below(f)
	}
	below = func(parent *field) {
		for _, f := range parent.order {
			describe(f, parent.objects)
		}
		if parent.slots > 0 {
			describe(parent.items, parent.slots)
		}
	}
	below(&s.root)
	return p
}

var typeNames = map[jx.Type]string{jx.String: "string", jx.Number: "number", jx.Bool: "boolean", jx.Array: "array", jx.Object: "object"}

// column describes a field that could have had that many values.
func (f *field) column(possible int64) Column {
	c := Column{Path: f.path, Type: string(f.declared), Examples: f.examples, Secret: f.secret}
	if c.Type == "" || f.declared == protocol.KindJSON && f.values > 0 {
		var names []string
		for kind := range f.seen {
			names = append(names, typeNames[kind])
		}
		slices.Sort(names)
		c.Type = cmp.Or(strings.Join(names, "|"), "null")
	}
	if possible > 0 {
		c.NullShare = float64(max(0, possible-f.values)) / float64(possible)
	}
	if f.values > 0 {
		c.Distinct = min(int64(f.distinct.Estimate()), f.values)
	}
	if len(f.seen) == 1 && len(f.examples) > 0 {
		c.Min, c.Max = &f.min.text, &f.max.text
	}
	return c
}
