package verify

import (
	"bytes"
	"maps"
	"slices"
	"strings"
)

const (
	// examplesShown is the most examples of each problem in one stream.
	examplesShown = 3
	// samplesTaken is the most suspects of one stream whose columns are compared. Some may be cleared.
	samplesTaken = 12
	// longestShown is the most bytes shown of one part of a key.
	longestShown = 100
)

// A sample is a suspect whose columns are compared one by one.
type sample struct {
	// fields has the hashes of the latest row at each end.
	fields [2]map[string]uint64
}

func (s *stream) addSample(k *key, suspected Counts) {
	if suspected.Different > 0 && len(s.samples) < samplesTaken {
		s.samples[string(k.text)] = &sample{}
	}
}

// differing returns the names of the fields that the two ends do not agree on.
func (s *sample) differing() []string {
	source, dest := s.fields[atSource], s.fields[atDest]
	all := maps.Collect(maps.All(source))
	maps.Copy(all, dest)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(name string) bool { return source[name] == dest[name] })
}

func (s *stream) addExample(k *key, wrong Counts) {
	var example Example
	switch sample := s.samples[string(k.text)]; {
	case len(s.Key) == 0:
		return
	case wrong.Different > 0 && sample != nil:
		example = Example{Problem: "different", Columns: sample.differing()}
	case wrong.Missing > 0:
		example.Problem = "missing"
	case wrong.Extra > 0:
		example.Problem = "extra"
	default:
		return
	}
	shown := 0
	for _, other := range s.Examples {
		if other.Problem == example.Problem {
			shown++
		}
	}
	if shown < examplesShown {
		example.Key = s.describeKey(k.text)
		s.Examples = append(s.Examples, example)
	}
}

// describeKey shows no value of a protected column. The destination may still have plain ones from before it was.
func (s *stream) describeKey(text []byte) string {
	var parts []string
	for i, value := range bytes.Split(text, []byte{keySeparator}) {
		shown := string(value)
		switch {
		case slices.ContainsFunc(s.Columns, func(c Column) bool { return c.Name == s.Key[i] && c.Protected }):
			shown = "(hashed)"
		case len(shown) > longestShown:
			shown = strings.ToValidUTF8(shown[:longestShown], "") + "…"
		}
		parts = append(parts, s.Key[i]+"="+shown)
	}
	return strings.Join(parts, ", ")
}
