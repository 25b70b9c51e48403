package conformance

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"
)

func (r *reader) addToSums(data map[string]any) {
	for name, value := range contentOf(data) {
		if r.stream.columns[name] != "" {
			sum := digestOf(value)
			r.columnSums[name] += binary.LittleEndian.Uint64(sum[:])
		}
	}
}

// difference says how a reading's records differ from those of the full refresh, in any order, or returns "".
func (r *reading) difference(full *reading) string {
	surplus := map[digest]int{}
	for _, got := range r.records {
		surplus[got.content]++
	}
	for _, want := range full.records {
		surplus[want.content]--
	}
	var absent, extra int
	for _, n := range surplus {
		absent += max(0, -n)
		extra += max(0, n)
	}
	if absent == 0 && extra == 0 {
		return ""
	}
	text := fmt.Sprintf("lack %d of the %d records of a full refresh, and have %d that it lacks or that are repeated", absent, len(full.records), extra)
	if columns := r.differingColumns(full); absent == extra && len(columns) > 0 {
		text += "; they differ in " + strings.Join(columns[:min(len(columns), maxRemarks)], ", ")
	}
	return text
}

func (r *reading) differingColumns(other *reading) []string {
	either := maps.Clone(r.columnSums)
	maps.Copy(either, other.columnSums)
	maps.DeleteFunc(either, func(name string, _ uint64) bool { return r.columnSums[name] == other.columnSums[name] })
	return slices.Sorted(maps.Keys(either))
}
