package header

import (
	"slices"
	"strconv"
	"strings"

	"github.com/lighterdata/lighter/internal/colname"
)

// Trim returns a header's cell as a name.
func Trim(text []byte) string { return strings.Trim(string(text), " \t\r\n\u00a0\ufeff") }

// Names returns the columns' names, and by name what the header has for each column that repeats an earlier one.
func Names(written []string, known colname.Spellings) (names []string, repeats map[string]string) {
	written = known.Respell(written)
	names, repeats = uniqueNames(slices.Clone(written)), map[string]string{}
	for i, name := range names {
		if written[i] != "" && written[i] != name {
			repeats[name] = written[i]
		}
	}
	return names, repeats
}

// uniqueNames calls an empty name column_N, and a repeated one name_2, name_3 and so on.
func uniqueNames(names []string) []string {
	first := map[string]int{}
	for i, name := range slices.Backward(names) {
		first[name] = i
	}
	for i, name := range names {
		if name != "" && first[name] == i {
			continue
		}
		if name == "" {
			name = "column_" + strconv.Itoa(i+1)
		}
		names[i] = name
		for n := 2; ; n++ {
			if _, taken := first[names[i]]; !taken {
				break
			}
			names[i] = name + "_" + strconv.Itoa(n)
		}
		first[names[i]] = i
	}
	return names
}
