package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/internal/plural"
)

// An event is a line of `go test -json`.
type event struct {
	Action, Package, Test, Output string
}

// A report prints what plain `go test` would, and counts the outcomes.
type report struct {
	out io.Writer
	// output holds the lines of each test that has not passed or been skipped, by package and name.
	// Those of the package itself are under the empty name.
	output         map[string]map[string][]string
	passed, failed int
	// skipped counts tests by their reason.
	skipped map[string]int
}

func printReport(out io.Writer, events io.Reader) error {
	r := &report{out: out, output: map[string]map[string][]string{}, skipped: map[string]int{}}
	lines := bufio.NewReader(events)
	for {
		line, err := lines.ReadBytes('\n')
		var e event
		if json.Unmarshal(line, &e) == nil {
			r.add(e)
		} else {
			fmt.Fprintf(out, "%s", line)
		}
		if errors.Is(err, io.EOF) {
			r.summarize()
			return nil
		}
		if err != nil {
			return err
		}
	}
}

func (r *report) add(e event) {
	if r.output[e.Package] == nil {
		r.output[e.Package] = map[string][]string{}
	}
	output := r.output[e.Package]
	switch {
	case e.Action == "build-output":
		fmt.Fprint(r.out, e.Output)
	case e.Action == "output":
		if !strings.HasPrefix(e.Output, "=== ") && e.Output != "PASS\n" {
			output[e.Test] = append(output[e.Test], e.Output)
		}
	case e.Test == "":
		if e.Action == "pass" || e.Action == "fail" {
			r.printPackage(output, e.Action == "fail")
		}
	case e.Action == "pass":
		r.passed++
		delete(output, e.Test)
	case e.Action == "skip":
		r.skipped[skipReason(output[e.Test])]++
		delete(output, e.Test)
	case e.Action == "fail":
		r.failed++
	}
}

// printPackage prints the tests that failed or never ended, as in a panic, and then the package's result.
func (r *report) printPackage(output map[string][]string, failed bool) {
	own := output[""]
	if !failed {
		fmt.Fprint(r.out, strings.Join(own[max(0, len(own)-1):], ""))
		return
	}
	for _, test := range slices.Sorted(maps.Keys(output)) {
		if test != "" && len(output[test]) > 0 {
			fmt.Fprintf(r.out, "=== %s\n%s", test, strings.Join(output[test], ""))
		}
	}
	fmt.Fprint(r.out, strings.Join(own, ""))
}

var logLine = regexp.MustCompile(`^\s+\S+\.go:\d+: (.+)`)

// skipReason returns the last thing that a test logged.
func skipReason(output []string) string {
	for _, line := range slices.Backward(output) {
		if match := logLine.FindStringSubmatch(line); match != nil {
			return match[1]
		}
	}
	return "no reason was given"
}

func (r *report) summarize() {
	skipped := 0
	for _, count := range r.skipped {
		skipped += count
	}
	fmt.Fprintf(r.out, "\n%s passed, %d failed, %d skipped\n", plural.Count(r.passed, "test"), r.failed, skipped)
	commonestFirst := func(a, b string) int { return cmp.Or(r.skipped[b]-r.skipped[a], cmp.Compare(a, b)) }
	for _, reason := range slices.SortedFunc(maps.Keys(r.skipped), commonestFirst) {
		fmt.Fprintf(r.out, "%6d skipped: %s\n", r.skipped[reason], reason)
	}
}
