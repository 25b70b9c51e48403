package plan

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/internal/colname"
	"github.com/lighterdata/lighter/protocol"
)

// This file has the rules for fields inside a column, which are named by paths such as user.email.

// An innerName is a path into one column.
type innerName struct{ column, path string }

// innerNames returns each way to read a name as a path into a column.
func (b *builder) innerNames(name string) (found []innerName) {
	if !strings.Contains(name, ".") {
		return nil
	}
	folded := colname.Fold(name)
	for _, column := range b.names {
		if prefix := colname.Fold(column); prefix != "" && protocol.IsWithin(folded, prefix) {
			found = append(found, innerName{column, folded[len(prefix)+len("."):]})
		}
	}
	return found
}

// addInner notes a path that r protects or lists, in the list that choose returns. It reports whether the name is such a path.
func (b *builder) addInner(r *rule, name string, choose func(*protocol.InnerRules) *[]string) bool {
	isColumn := slices.ContainsFunc(b.names, func(column string) bool { return SameColumn(column, name) })
	isInner := false
	for _, inner := range b.innerNames(name) {
		t := b.types[inner.column]
		mayHaveFields := t.Kind.IsJSON() || t.Kind == protocol.KindString || t.Learnt // a later record may have an object
		if !mayHaveFields {
			continue
		}
		if !isColumn {
			b.checkLiteral(r, name, inner)
			b.checkDeclared(r, name, inner)
		}
		if b.Inner == nil {
			b.Inner = map[string]*protocol.InnerRules{}
		}
		if b.Inner[inner.column] == nil {
			b.Inner[inner.column] = &protocol.InnerRules{}
		}
		list := choose(b.Inner[inner.column])
		*list = slices.Compact(slices.Sorted(slices.Values(append(*list, inner.path))))
		isInner = true
		r.found[name] = true
	}
	return isInner
}

func denials(r *protocol.InnerRules) *[]string   { return &r.Denied }
func hashes(r *protocol.InnerRules) *[]string    { return &r.Hashed }
func allowList(r *protocol.InnerRules) *[]string { return &r.Allowed }

// checkLiteral refuses a path in the syntax of JSONPath or jq, which would match nothing.
func (b *builder) checkLiteral(r *rule, name string, inner innerName) {
	if strings.ContainsAny(inner.path, "*[") {
		b.fail(r, protocol.Configf("path %q has a wildcard or an index, which no path can have", name).
			WithHint("write only names, as in items.price, which leads through every element of an array; to cover all of an object, name the object"))
	}
}

// checkDeclared refuses a path that the schema of an object, if it lists its fields, does not have.
func (b *builder) checkDeclared(r *rule, name string, inner innerName) {
	schema := properties(b.Source.JSONSchema)[inner.column]
	for path := ""; path != inner.path; {
		fields := properties(elementOf(schema))
		if len(fields) == 0 {
			return
		}
		names := slices.Sorted(maps.Keys(fields))
		i := slices.IndexFunc(names, func(field string) bool {
			next := protocol.InnerPath(path, field)
			return next == inner.path || protocol.IsWithin(inner.path, next)
		})
		if i < 0 && r.exact() {
			missing := strings.TrimPrefix(inner.path[len(path):], ".")
			b.fail(r, noColumn(fmt.Sprintf("%q leads to an object with no field", name), missing, names))
		}
		if i < 0 {
			return
		}
		path, schema = protocol.InnerPath(path, names[i]), fields[names[i]]
	}
}

// elementOf returns the schema of an array's elements, or else the schema itself.
func elementOf(schema json.RawMessage) json.RawMessage {
	var array struct {
		Items json.RawMessage `json:"items"`
	}
	if json.Unmarshal(schema, &array) != nil || array.Items == nil {
		return schema
	}
	return elementOf(array.Items)
}

// innerPath returns the path of a field within its top-level column, as rules spell it.
func innerPath(segments []string) (path string) {
	for _, name := range segments[1:] {
		path = protocol.InnerPath(path, name)
	}
	return path
}

// fateOf returns what the rules for the fields inside a column do with one.
func (s *Stream) fateOf(segments []string) protocol.Fate {
	rules := s.Inner[segments[0]]
	if rules == nil {
		return protocol.FateKept
	}
	return rules.FateOf(innerPath(segments))
}

// protect returns the column with what is hashed of it.
func (s *Stream) protect(c Column) Column {
	segments := c.Segments()
	switch s.fateOf(segments) {
	case protocol.FateHashed:
		c.Hash = true
	case protocol.FateSearched:
		hashed := slices.DeleteFunc(slices.Clone(s.Inner[segments[0]].Hashed), func(path string) bool {
			return !protocol.IsWithin(path, innerPath(segments))
		})
		if len(hashed) > 0 {
			c.InnerHash = fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q", hashed)))
		}
	default:
	}
	return c
}
