package plan

import (
	"maps"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/internal/colname"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/adapt/airbyte/cdk"
)

// CheckSelect refuses a list that both allows and denies.
func CheckSelect(list []string) *protocol.Failure {
	for _, entry := range list {
		if strings.HasPrefix(entry, "-") != strings.HasPrefix(list[0], "-") {
			return protocol.Configf("select both lists columns to keep and columns to leave out").
				WithHint(`write either [id, name] or ["-password"]`)
		}
	}
	return nil
}

// SameColumn reports whether two names differ at most in letter case, Unicode
// normal form and the spaces around them.
func SameColumn(a, b string) bool { return colname.Same(a, b) }

// columnRules is what all the rules of a stream say about its columns.
type columnRules struct {
	allowed        map[string]bool // nil if no allow list applies
	denied, hashed []string
}

// gatherColumnRules adds up the rules. The most exact allow list counts, but
// denials and hashes add up: a narrower rule never lets out a column that a
// wider one protects.
func (b *builder) gatherColumnRules() columnRules {
	var all columnRules
	var listing *rule
	for _, r := range b.rules {
		if f := CheckSelect(r.Select); f != nil {
			b.problems.Add(r.Origin, f)
		}
		for _, entry := range r.Select {
			if name, deny := strings.CutPrefix(entry, "-"); deny {
				b.checkProtected(r, name, denials)
				all.denied = append(all.denied, name)
				continue
			}
			listing = r
			if !r.SchemaOnly && len(b.innerNames(entry)) == 0 {
				b.hasOrLearns(r, entry)
			}
		}
		for _, name := range r.Hash {
			b.checkProtected(r, name, hashes)
			all.hashed = append(all.hashed, name)
		}
		b.gatherRenames(r)
	}
	if listing != nil {
		all.allowed = b.allow(listing)
	}
	return all
}

// hasOrLearns is [builder.has], but takes the user's word for a field of a stream whose schema declares none.
func (b *builder) hasOrLearns(r *rule, name string) bool {
	if b.Open && len(b.discovered) == 0 && r.exact() && !strings.Contains(name, ".") {
		b.addField(name, learntType(NoValues))
	}
	return b.has(r, name)
}

// allow returns the top-level fields that r lists, or lists something inside of.
func (b *builder) allow(r *rule) map[string]bool {
	allowed := map[string]bool{}
	for _, entry := range r.Select {
		allowed[entry] = true
		isPath := !r.SchemaOnly && !slices.Contains(b.names, entry) && len(b.innerNames(entry)) > 0
		if isPath && !b.addInner(r, entry, allowList) {
			b.has(r, entry) // it leads into a column that has no fields
		}
	}
	b.ListedInside = map[string][]string{}
	for column, rules := range b.Inner {
		b.ListedInside[column] = rules.Allowed
		if allowed[column] { // listed whole as well
			rules.Allowed = nil
		}
		allowed[column] = allowed[column] || len(rules.Allowed) > 0
	}
	b.Restricted = b.Restricted || !r.SchemaOnly
	return allowed
}

func (b *builder) gatherRenames(r *rule) {
	for _, name := range slices.Sorted(maps.Keys(r.Rename)) {
		leadsInto := func(field string) bool { return strings.HasPrefix(name, field+".") }
		isNested := b.Flatten && slices.ContainsFunc(b.names, leadsInto)
		if isNested {
			r.found[name] = true
			b.NestedRenames = append(b.NestedRenames, NestedRename{Path: name, Exact: r.exact()})
		}
		if isNested || b.hasOrLearns(r, name) {
			if b.Renames == nil {
				b.Renames = map[string]string{}
			}
			b.Renames[name] = r.Rename[name]
		}
	}
}

// isHidden reports whether select or hash keeps the field from being a column, so that no record will show it.
func (b *builder) isHidden(rename NestedRename) bool {
	segments := strings.Split(rename.Path, ".")
	isHashed := slices.ContainsFunc(b.Columns, func(c Column) bool { return c.Hash && c.Name == segments[0] })
	return isHashed || slices.Contains(b.Withheld, segments[0]) || b.fateOf(segments) == protocol.FateLeftOut || b.isInsideHash(segments)
}

// checkProtected is [builder.has] for a name that r hashes or denies, which stands for all its spellings.
// If it is a path into a column, it joins the list that choose returns.
func (b *builder) checkProtected(r *rule, name string, choose func(*protocol.InnerRules) *[]string) {
	isInner := b.addInner(r, name, choose)
	switch {
	case isInner || slices.ContainsFunc(b.names, func(column string) bool { return SameColumn(column, name) }):
		r.found[name] = true
	case b.ends.HasRun && protocol.IsOpen(b.Source.JSONSchema): // its sample may lack what earlier ones had
	case r.exact():
		b.fail(r, b.noColumn(name, "if the column was renamed, hash it or leave it out under its new name; "))
	default:
		b.has(r, name) // some other stream must have it
	}
}

// chooseColumns applies select, hash and rename.
func (b *builder) chooseColumns() {
	rules := b.gatherColumnRules()
	notes := protocol.ColumnNotes(b.Source.JSONSchema)
	unlisted := func(name string) bool { return rules.allowed != nil && !rules.allowed[name] }
	b.Listed = rules.allowed != nil
	b.Protected = slices.Compact(slices.Sorted(slices.Values(slices.Concat(rules.denied, rules.hashed))))
	b.Absent = b.absent(notes)
	b.Restricted = b.Restricted || len(b.Protected) > 0 || slices.ContainsFunc(b.names, unlisted)

	denied, hashed := colname.NewSet(rules.denied...), colname.NewSet(rules.hashed...)
	for _, name := range b.names {
		repeats := notes[name].Repeats
		isChangeMark := strings.HasPrefix(name, protocol.FieldCDCPrefix)
		if denied.Covers(name, repeats) || unlisted(name) && !isChangeMark || cdk.RepeatsRecord(name) && b.Restricted {
			b.Withheld = append(b.Withheld, name)
			continue
		}
		c := Column{Name: name, Hash: hashed.Covers(name, repeats), Learnt: learntKind(b.types[name])}
		if c.Hash {
			delete(b.Inner, name)
		}
		b.Columns = append(b.Columns, b.protect(c))
	}
	maps.DeleteFunc(b.Inner, func(name string, _ *protocol.InnerRules) bool { return slices.Contains(b.Withheld, name) })
	b.NestedRenames = slices.DeleteFunc(b.NestedRenames, b.isHidden)
	b.Unconfirmed = !b.ends.HasRun
	b.Seen = b.rememberedFields()
	hasColumns := len(b.Columns) > 0
	if b.Flatten {
		b.flatten()
	} else {
		b.addNestedKey()
	}
	if b.Flatten || b.hasLearntColumns() && b.Mode != Overwrite {
		b.keepOrder()
	}
	b.nameColumns()
	b.checkNewNames()
	if b.Restricted && !hasColumns {
		b.fail(nil, protocol.Configf("select and hash leave it with no declared column").WithHint("select some, or disable the stream"))
	}
	b.checkApart(notes)
	b.checkNeeded()
}

// checkApart refuses a file that has none of the stream's columns, and so none of
// the protected ones. If it lacks its header, the names of its columns are values,
// which must reach neither the destination nor a message.
func (b *builder) checkApart(notes map[string]protocol.ColumnNote) {
	if b.Listed || len(b.Absent) == len(b.Protected) {
		return
	}
	protected := colname.NewSet(b.Protected...)
	hasProtected := map[string]bool{} // by file
	for name, note := range notes {
		hasProtected[note.Apart] = hasProtected[note.Apart] || protected.Covers(name, "")
	}
	for _, file := range slices.Sorted(maps.Keys(hasProtected)) {
		if file != "" && !hasProtected[file] {
			b.fail(nil, protocol.CodeColumnExposed.Refusef("file %s shares no column with the others, so it may hold a protected column under another name", file).
				WithHint("give the file its header if it has none; otherwise hash the new column or leave it out, or list the columns to keep with select"))
			return
		}
	}
}

// absent returns the protected names that the stream's records do not have.
func (b *builder) absent(notes map[string]protocol.ColumnNote) (absent []string) {
	for _, name := range b.Protected {
		present := func(column string) bool {
			leadsInto := b.Inner[column] != nil && protocol.IsWithin(colname.Fold(name), colname.Fold(column))
			return (SameColumn(column, name) || leadsInto) && !notes[column].Unseen
		}
		if !slices.ContainsFunc(b.discovered, present) {
			absent = append(absent, name)
		}
	}
	return absent
}

// noteRestrictions sets each stream's OthersRestricted.
func noteRestrictions(streams []*Stream) {
	restricted := 0
	for _, s := range streams {
		if s.Restricted {
			restricted++
		}
	}
	for _, s := range streams {
		s.OthersRestricted = restricted > 1 || restricted == 1 && !s.Restricted
	}
}

// hashedColumns returns the source's names for the top-level fields that are hashed, or have a field that is.
func (s *Stream) hashedColumns() (names []string) {
	for _, c := range s.Columns {
		if c.Hash && c.Path == "" {
			names = append(names, c.Name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Inner)) {
		if len(s.Inner[name].Hashed) > 0 {
			names = append(names, name)
		}
	}
	return names
}

// checkNeeded refuses to hide a column that the sync itself works by.
func (b *builder) checkNeeded() {
	withheld := func(path []string) bool {
		return len(path) > 0 && (slices.Contains(b.Withheld, path[0]) || b.fateOf(path) == protocol.FateLeftOut)
	}
	hashed := func(path []string) bool {
		isWhole := func(c Column) bool { return c.Hash && c.Path == "" && c.Name == path[0] }
		return len(path) > 0 && (slices.ContainsFunc(b.Columns, isWhole) || b.fateOf(path) != protocol.FateKept)
	}
	hidesKey := slices.ContainsFunc(b.Key, withheld)
	switch {
	case b.Mode.Incremental():
	case hidesKey && b.Mode == FullHistory:
		b.fail(nil, protocol.Configf("its key cannot be left out, because mode history tells rows apart by it").WithHint("hash the key, or choose another"))
		return
	case hidesKey:
		b.Key = nil
		return
	default:
		return
	}
	// Checkpoints hold these values, and checkpoints go to the destination.
	for _, path := range slices.Concat([][]string{b.Cursor}, b.Key, b.Source.SourceDefinedKey) {
		if withheld(path) || hashed(path) {
			b.fail(nil, protocol.Configf("column %q cannot be left out or hashed, because mode %s keeps its values in checkpoints", strings.Join(path, "."), b.Mode).
				WithHint("choose another cursor or key, or use mode overwrite, which keeps no checkpoint and replaces the stream's rows on each run"))
			return
		}
	}
	deletes := protocol.FieldCDCDeletedAt
	arrives := func(c Column) bool { return c.Name == deletes && c.As == deletes && !c.Hash }
	if slices.Contains(b.names, deletes) && !slices.ContainsFunc(b.Columns, arrives) {
		b.fail(nil, protocol.Configf("column %q marks deleted rows, and cannot be left out, hashed or renamed", deletes))
	}
}
