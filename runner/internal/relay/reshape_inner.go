package relay

import (
	"slices"
	"strings"

	"github.com/lighterdata/lighter/internal/suggest"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/plan"
)

// recordsToConfirm is how many values of a column are searched for a slip in the paths of its rules.
const recordsToConfirm = 1000

// A protector applies the rules for the fields inside one column.
//
// No schema may say which fields those are, and a slip in a path must not let the real field
// out. So until a path has been seen, a field that passes under a very similar one stops the stream.
type protector struct {
	protocol.Protector
	column string
	watch  *plan.RenameWatch
	// unseen has the protected paths that no value has had so far, and passed the others of the latest value.
	unseen, passed []string
	checked        int
	protected      []byte
}

func (r *reshaper) newProtector(column string) *protector {
	rules := r.stream.Inner[column]
	p := &protector{column: column, watch: r.learner.Watch(column)}
	p.Protector = protocol.Protector{Rules: rules, AppendHash: r.appendQuotedHash, Saw: p.note}
	r.watches = append(r.watches, p.watch)
	if r.stream.Unconfirmed && len(rules.Allowed) == 0 {
		p.unseen = slices.Concat(rules.Denied, rules.Hashed)
	}
	return p
}

func (p *protector) note(object string, fields []string) {
	p.watch.Observe(object, fields)
	if len(p.unseen) == 0 {
		return
	}
	p.unseen = slices.DeleteFunc(p.unseen, func(unseen string) bool { return slices.Contains(fields, unseen) })
	for _, path := range fields {
		if p.Rules.FateOf(path) == protocol.FateKept {
			p.passed = append(p.passed, path)
		}
	}
}

// apply returns the value with the rules applied. It is valid until the next call.
func (p *protector) apply(value []byte) ([]byte, error) {
	p.passed = p.passed[:0]
	p.protected = p.Append(p.protected[:0], value)
	for _, path := range p.unseen {
		for _, other := range p.passed {
			if mayBeSlipFor(path, other) {
				return nil, protocol.CodeColumnExposed.Refusef("no record so far has %q, but one has %q, which would arrive as it is", p.column+"."+path, p.column+"."+other).
					WithHint("correct the name. If both are meant, protect the other too, or list the fields to keep with select")
			}
		}
	}
	p.checked++
	if p.checked == recordsToConfirm {
		p.unseen = nil
	}
	return p.protected, nil
}

// mayBeSlipFor reports whether a path, as far as it goes beside another, differs from it only by a slip in the last name.
// A path that numbers the elements of an array, as in items.0.price, is a slip for the one that does not.
func mayBeSlipFor(path, other string) bool {
	names, others := strings.Split(path, "."), strings.Split(other, ".")
	if slices.Equal(slices.DeleteFunc(slices.Clone(names), isIndex), others) {
		return true
	}
	last := len(others) - 1
	return last < len(names) && slices.Equal(names[:last], others[:last]) && suggest.IsSlip(names[last], others[last])
}

func isIndex(name string) bool { return strings.Trim(name, "0123456789") == "" }
