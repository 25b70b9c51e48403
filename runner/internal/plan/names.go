package plan

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/lighterdata/lighter/protocol"
)

// Names is a style of the names in the destination.
type Names string

// The styles.
const (
	// SourceNames keeps the source's. It is the default.
	SourceNames Names = "source"
	SnakeCase   Names = "snake_case"
)

func (n Names) apply(name string) string {
	if n != SnakeCase || strings.HasPrefix(name, protocol.FieldCDCPrefix) {
		return name
	}
	return snakeCase(name)
}

// snakeCase turns "Order ID", "orderID" and "order-id" into "order_id". It keeps letters of any script, and
// the underscores that a name starts with. Tables have these names, so its results must never change.
func snakeCase(name string) string {
	body := strings.TrimLeft(name, "_")
	isSeparator := func(r rune) bool { return !unicode.In(r, unicode.Letter, unicode.Number, unicode.Mark) }
	var words []string
	for _, part := range strings.FieldsFunc(spellSigns(norm.NFC.String(body)), isSeparator) {
		words = append(words, splitCamelCase([]rune(part))...)
	}
	if len(words) == 0 {
		return name
	}
	return name[:len(name)-len(body)] + strings.ToLower(strings.Join(words, "_"))
}

var (
	plusSign  = regexp.MustCompile(`(^|_)\+(\d)`)
	minusSign = regexp.MustCompile(`(^|_)-(\d)`)
)

// spellSigns keeps names such as "+1" and "-1" apart.
func spellSigns(name string) string {
	name = plusSign.ReplaceAllString(name, "${1}plus_$2")
	return minusSign.ReplaceAllString(name, "${1}minus_$2")
}

// splitCamelCase starts a word at each capital, but keeps an acronym whole, as in "HTTPStatus" and "userIDs".
func splitCamelCase(text []rune) (words []string) {
	start := 0
	for i := 1; i < len(text); i++ {
		rest := text[i+1:]
		isPlural := len(rest) > 0 && rest[0] == 's' && (len(rest) == 1 || !unicode.IsLower(rest[1]))
		startsWord := len(rest) > 0 && unicode.IsLower(rest[0]) && !isPlural
		if unicode.IsUpper(text[i]) && (!unicode.IsUpper(text[i-1]) || startsWord) {
			words = append(words, string(text[start:i]))
			start = i
		}
	}
	return append(words, string(text[start:]))
}

// A claim is a column's or a table's wish for a name.
type claim struct {
	wanted string
	// identity tells it from others that want the name.
	identity string
	// isOwn says that the source has it under that very name.
	isOwn bool
	// former is the name that it had in the last load, if any.
	former string
}

// fallback returns the name that it gets if another has the wanted one. It depends on nothing but the claim.
func (c claim) fallback() string {
	return fmt.Sprintf("%s_%.4x", c.wanted, sha256.Sum256([]byte(c.identity)))
}

// settle gives each claim a name that is not taken, and marks that as taken. One that had
// its name keeps it. Of the others, one that the source names so comes first.
func settle(claims []claim, taken map[string]bool) []string {
	names := make([]string, len(claims))
	settled := make([]bool, len(claims))
	offers := []func(claim) (string, bool){
		func(c claim) (string, bool) {
			return c.former, c.former != "" && (c.former == c.wanted || c.former == c.fallback())
		},
		func(c claim) (string, bool) { return c.wanted, c.isOwn },
		func(c claim) (string, bool) { return c.wanted, true },
		func(c claim) (string, bool) { return c.fallback(), true },
	}
	for _, offer := range offers {
		for i, c := range claims {
			if name, applies := offer(c); applies && !settled[i] && !taken[name] {
				names[i], settled[i], taken[name] = name, true, true
			}
		}
	}
	return names
}

// claimOf returns the column's wish, in the stream's style. It starts with the new name of an object that has the field, if that is renamed.
func (s *Stream) claimOf(c Column) claim {
	segments := c.Segments()
	wanted := s.Names.apply(strings.Join(segments, "_"))
	for depth := 1; depth < len(segments); depth++ {
		prefix, isRenamed := s.Renames[strings.Join(segments[:depth], ".")]
		if isRenamed {
			wanted = prefix + "_" + s.Names.apply(strings.Join(segments[depth:], "_"))
		}
	}
	return claim{wanted: wanted, identity: c.Path + "\x00" + c.Name, isOwn: c.Path == "" && wanted == c.Name}
}

// nameColumns sets each column's As. One that the user has renamed is never given another name.
func (b *builder) nameColumns() {
	taken, holders := map[string]bool{}, map[string]string{}
	var claims []claim
	var places []int
	for i := range b.Columns {
		c := &b.Columns[i]
		c.FirstName = b.firstName(*c)
		wish := b.claimOf(*c)
		if c.FirstName != "" {
			wish = b.claimOf(Column{Name: c.FirstName})
		}
		chosen, isRenamed := b.Renames[c.Name]
		other, isTaken := holders[chosen]
		switch {
		case isRenamed && isTaken:
			b.fail(nil, protocol.Configf("columns %q and %q would both be named %q", other, c.Name, chosen))
		case isRenamed:
			c.As, taken[chosen], holders[chosen] = chosen, true, c.Name
		default:
			wish.former = b.known.column(c.Name, c.Path).As
			claims, places = append(claims, wish), append(places, i)
		}
	}
	for i, name := range settle(claims, taken) {
		c := &b.Columns[places[i]]
		c.As = name
		if other, isTaken := holders[c.Name]; isTaken && claims[i].isOwn && c.Learnt == "" {
			b.fail(nil, protocol.Configf("columns %q and %q would both be named %q", other, c.Name, c.Name))
		}
	}
}

// firstName returns [Column.FirstName]. A learnt column that comes while another spelling of it goes is the same column.
func (b *builder) firstName(c Column) string {
	if c.Learnt == "" || c.Path != "" || b.Mode == Overwrite {
		return ""
	}
	if loaded := b.known.column(c.Name, ""); loaded.Name != "" {
		return loaded.FirstName
	}
	i := slices.IndexFunc(b.known.Columns, func(loaded Column) bool {
		return loaded.Learnt != "" && loaded.Path == "" && SameColumn(loaded.Name, c.Name) && !slices.Contains(b.names, loaded.Name)
	})
	if i < 0 {
		return ""
	}
	return cmp.Or(b.known.Columns[i].FirstName, b.known.Columns[i].Name)
}

// CheckNewName refuses a field that passes as it is, if flatten or names gives it the name of a protected column.
// The user may have meant this one, and written its name in the destination.
func (s *Stream) CheckNewName(segments []string) *protocol.Failure {
	c := columnAt(segments)
	_, isRenamed := s.Renames[c.Name]
	wanted := s.claimOf(c).wanted
	isProtectedName := slices.ContainsFunc(s.Protected, func(name string) bool { return SameColumn(name, wanted) })
	if !isProtectedName || isRenamed || SameColumn(wanted, c.Name) || s.protect(c).Hash {
		return nil
	}
	return protocol.CodeColumnExposed.Refusef("%q is protected, but field %q, which is written under that name, would arrive as it is", wanted, c.Name).
		WithHint("hash %q too, or leave it out; if it may arrive as it is, give it another name with rename", c.Name)
}

// checkNewNames applies [Stream.CheckNewName] to each column, and to the objects that it is inside.
func (b *builder) checkNewNames() {
	for _, c := range b.Columns {
		segments := c.Segments()
		for length := len(segments); length > 0 && !c.Hash; length-- {
			if f := b.CheckNewName(segments[:length]); f != nil {
				b.fail(nil, f)
				return
			}
		}
	}
}

// nameTables parts the streams that only their style gives one name.
func nameTables(streams []*Stream, known map[protocol.StreamID]Known) {
	rivals := map[protocol.StreamID][]*Stream{}
	for _, s := range streams {
		rivals[s.Dest] = append(rivals[s.Dest], s)
	}
	for wanted, group := range rivals {
		var claims []claim
		unstyled := map[protocol.StreamID]bool{}
		for _, s := range group {
			unstyled[s.unstyledDest] = true
			claims = append(claims, claim{wanted: wanted.Name, identity: s.ID().String(), isOwn: s.unstyledDest == wanted, former: known[s.ID()].Dest.Name})
		}
		if len(unstyled) < len(group) { // the user has to part them
			continue
		}
		for i, name := range settle(claims, map[string]bool{}) {
			group[i].Dest.Name = name
		}
	}
}
