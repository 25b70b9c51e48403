package file

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"
)

var (
	digits = regexp.MustCompile(`[0-9]+`)
	// rotation matches what logrotate adds to a name: app.log.1, app.log.2.gz or app.log-20240131.
	rotation = regexp.MustCompile(`(\.[A-Za-z]+)(\.[0-9]{1,3}|-[0-9]{8,10})(\.gz|\.zst)?$`)
	// year matches a number that is a year, or starts a date such as 20240131.
	year = regexp.MustCompile(`^(19|20)[0-9][0-9]([0-9][0-9])*$`)
)

// unrotated returns the name that a rotated log had, and any other name as it is.
func unrotated(name string) string { return rotation.ReplaceAllString(name, "$1") }

func isRotated(name string) bool { return rotation.MatchString(name) }

// uncompressedName is the same for a.csv and a.csv.gz.
func uncompressedName(name string) string {
	if isCompressedName(name) {
		return strings.TrimSuffix(name, path.Ext(name))
	}
	return name
}

// stemOf returns what stays of a file's name when it is moved, compressed or rotated.
func stemOf(name string) string {
	stem, _ := splitName(unrotated(name))
	return stem
}

// A seriesName is a file's name as one of a series, such as export_9.csv among export_*.csv.
type seriesName struct {
	// pattern is the name less its numbers and its extensions.
	pattern string
	// numbers sorts as they do.
	numbers string
	// counts says that the numbers surely give an order: there is one, or the first is a year.
	counts bool
}

func parseSeriesName(name string) seriesName {
	short := path.Join(path.Dir(name), stemOf(name))
	numbers := digits.FindAllString(short, -1)
	return seriesName{
		pattern: digits.ReplaceAllString(short, "0"),
		numbers: sortable(strings.Join(numbers, " ")),
		counts:  len(numbers) == 1 || len(numbers) > 1 && year.MatchString(numbers[0]),
	}
}

// isSiblingOf reports whether the names differ, but only in their numbers.
func (n seriesName) isSiblingOf(other seriesName) bool {
	return n.pattern == other.pattern && n.numbers != other.numbers
}

// A seriesPath is a file's place in a series by its own name, by its folders, and by both.
type seriesPath struct{ base, folder, whole seriesName }

func parseSeriesPath(name string) seriesPath {
	anyFileBeside := path.Join(path.Dir(name), "file")
	return seriesPath{parseSeriesName(path.Base(name)), parseSeriesName(anyFileBeside), parseSeriesName(name)}
}

// A parsedName is made only when it is needed, since most sent files are like no changed one.
type parsedName struct {
	stem   string
	series seriesPath
}

func (p *parsedName) parse(name string) {
	if p.stem == "" {
		p.stem, p.series = stemOf(name), parseSeriesPath(name)
	}
}

// isSiblingOf reports whether the paths are those of two files of one series.
func (p seriesPath) isSiblingOf(other seriesPath) bool {
	return p.base.isSiblingOf(other.base) || p.whole.isSiblingOf(other.whole)
}

// sortable puts its length before each number, so that 9 sorts before 10.
func sortable(text string) string {
	return digits.ReplaceAllStringFunc(text, func(number string) string {
		number = strings.TrimLeft(number, "0")
		return fmt.Sprintf("%04d%s", len(number), number)
	})
}

// A datedFile is a file with what decides its place in an upsert.
type datedFile struct {
	*input
	time time.Time
	// sortName is sortable, and the same for all rotations of a log.
	sortName string
}

// oldestFirst returns the files in the order in which an upsert applies them. It depends on the listing
// alone, so a fresh load has it too. The parts of a manifest come first, as they were written.
func oldestFirst(files []*input) (ordered []*input) {
	var dated []*datedFile
	for _, f := range files {
		if f.origin != "" {
			ordered = append(ordered, f)
			continue
		}
		dated = append(dated, &datedFile{f, f.Written, sortable(unrotated(f.name))})
	}
	for _, series := range findSeries(dated) {
		// A file that is copied or touched gets a new time, but is no newer than those that follow it.
		for i := len(series) - 2; i >= 0; i-- {
			if !series[i].time.Before(series[i+1].time) {
				series[i].time = series[i+1].time.Add(-time.Nanosecond)
			}
		}
	}
	slices.SortFunc(dated, compareByTime)
	for _, f := range dated {
		ordered = append(ordered, f.input)
	}
	return ordered
}

func compareByTime(a, b *datedFile) int {
	return cmp.Or(a.time.Compare(b.time), strings.Compare(a.sortName, b.sortName), compareRotations(a.name, b.name))
}

// compareRotations puts app.log.2 before app.log.1, and both before app.log.
func compareRotations(a, b string) int {
	isDated := func(name string) bool { return strings.HasPrefix(name, unrotated(name)+"-") }
	if isDated(a) && isDated(b) {
		return strings.Compare(a, b)
	}
	return cmp.Or(strings.Compare(sortable(b), sortable(a)), strings.Compare(a, b))
}

// findSeries returns each series in the order of its numbers. One may span folders, as
// when some of it has been archived. But where a number is repeated, each folder counts for itself.
func findSeries(files []*datedFile) [][]*datedFile {
	var found [][]*datedFile
	var inFolders []*datedFile
	for _, series := range groupSeries(files, path.Base) {
		byNumber := groupBy(series, func(f numberedFile) string { return f.numbers })
		if len(byNumber) == len(series) && series[0].counts {
			found = append(found, inOrder(series))
		} else {
			inFolders = append(inFolders, inOrder(series)...)
		}
	}
	for _, series := range groupSeries(inFolders, path.Clean) {
		if series[0].counts {
			found = append(found, inOrder(series))
		}
	}
	return found
}

type numberedFile struct {
	*datedFile
	seriesName
}

// groupSeries groups the files by the pattern of a part of their names.
func groupSeries(files []*datedFile, part func(name string) string) map[seriesName][]numberedFile {
	var numbered []numberedFile
	for _, f := range files {
		numbered = append(numbered, numberedFile{f, parseSeriesName(part(f.name))})
	}
	return groupBy(numbered, func(f numberedFile) seriesName { return seriesName{pattern: f.pattern, counts: f.counts} })
}

func inOrder(series []numberedFile) (files []*datedFile) {
	slices.SortFunc(series, func(a, b numberedFile) int {
		return cmp.Or(strings.Compare(a.numbers, b.numbers), compareByTime(a.datedFile, b.datedFile))
	})
	for _, f := range series {
		files = append(files, f.datedFile)
	}
	return files
}

func groupBy[T any, K comparable](items []T, key func(T) K) map[K][]T {
	groups := map[K][]T{}
	for _, item := range items {
		k := key(item)
		groups[k] = append(groups[k], item)
	}
	return groups
}
