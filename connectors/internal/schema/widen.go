package schema

import (
	"reflect"

	"github.com/lighterdata/lighter/protocol"
)

var anyText = protocol.Type{Kind: protocol.KindString}

// Widen returns a type that holds every value of both. The types say exactly what their columns hold.
func Widen(have, want protocol.Type) protocol.Type {
	both := func(kinds ...protocol.Kind) bool {
		found := 0
		for _, k := range kinds {
			if have.Kind == k {
				found++
			}
			if want.Kind == k {
				found++
			}
		}
		return found == 2
	}
	switch {
	case reflect.DeepEqual(have, want), have.Kind == protocol.KindJSON && want.Kind != protocol.KindBinary:
		return have
	case have.Native != "" || want.Native != "":
		return anyText
	case both(protocol.KindArray):
		return protocol.Type{Kind: protocol.KindArray, System: have.System, Elem: new(Widen(*have.Elem, *want.Elem))}
	case both(protocol.KindInteger), both(protocol.KindFloat):
		return protocol.Type{Kind: have.Kind, Bits: max(have.Bits, want.Bits)}
	case both(protocol.KindInteger, protocol.KindDecimal):
		return widenDecimal(asDecimal(have), asDecimal(want))
	case both(protocol.KindInteger, protocol.KindDecimal, protocol.KindFloat):
		if small := func(t protocol.Type) bool {
			return t.Kind == protocol.KindFloat || t.Kind == protocol.KindInteger && t.Bits <= 32
		}; small(have) && small(want) {
			return protocol.Type{Kind: protocol.KindFloat, Bits: 64}
		}
		return protocol.Type{Kind: protocol.KindDecimal, Precision: unlimitedDigits}
	case both(protocol.KindString), both(protocol.KindBinary):
		if have.Length == 0 || want.Length == 0 {
			return protocol.Type{Kind: have.Kind}
		}
		return protocol.Type{Kind: have.Kind, Length: max(have.Length, want.Length)}
	case have.Kind == want.Kind:
		return protocol.Type{Kind: have.Kind, Scale: max(have.Scale, want.Scale)}
	case both(protocol.KindDate, protocol.KindTimestamp):
		return protocol.Type{Kind: protocol.KindTimestamp, Scale: max(have.Scale, want.Scale)}
	case both(protocol.KindDate, protocol.KindTimestamp, protocol.KindTimestampTZ): // one with no zone is in UTC
		return protocol.Type{Kind: protocol.KindTimestampTZ, Scale: max(have.Scale, want.Scale)}
	}
	return anyText
}

// unlimitedDigits is a precision beyond every database's bounded decimals.
const unlimitedDigits = 1 << 20

func asDecimal(t protocol.Type) protocol.Type {
	if t.Kind == protocol.KindDecimal {
		return t
	}
	return protocol.Type{Kind: protocol.KindDecimal, Precision: IntegerDigits(t.Bits)}
}

// IntegerDigits returns the most decimal digits in a signed integer of that many bits.
func IntegerDigits(bits int) int { return (bits-1)*30103/100000 + 1 }

func widenDecimal(a, b protocol.Type) protocol.Type {
	if a.Precision == 0 || b.Precision == 0 {
		return protocol.Type{Kind: protocol.KindDecimal, Precision: unlimitedDigits}
	}
	scale := max(a.Scale, b.Scale, 0)
	return protocol.Type{Kind: protocol.KindDecimal, Precision: max(a.Precision-a.Scale, b.Precision-b.Scale, 0) + scale, Scale: scale}
}
