package colname

import "slices"

// Spellings has the names of a stream's columns, so that "ID" in one file's header and "id" in another's are one column.
// It is keyed by [Fold], and the first spelling of a name comes first.
type Spellings map[string][]string

// Add notes a column of the stream.
func (s Spellings) Add(name string) {
	folded := Fold(name)
	if !slices.Contains(s[folded], name) {
		s[folded] = append(s[folded], name)
	}
}

// Respell returns a header's names as the stream spells them. A header that has
// a name in two spellings means two columns by them, so those stay as they are.
func (s Spellings) Respell(written []string) []string {
	own := Spellings{}
	for _, name := range written {
		own.Add(name)
	}
	names := slices.Clone(written)
	for i, name := range names {
		folded := Fold(name)
		known := s[folded]
		if name != "" && len(known) > 0 && !slices.Contains(known, name) && len(own[folded]) == 1 {
			names[i] = known[0]
		}
	}
	return names
}
