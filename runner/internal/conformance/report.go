package conformance

import (
	"encoding/xml"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/lighterdata/lighter/protocol"
)

// maxRemarks bounds a check's findings, and its notes.
const maxRemarks = 10

// Status is the outcome of a check, or of all.
type Status string

// The statuses. A check is skipped when there was nothing to try it on.
const (
	Passed  Status = "passed"
	Failed  Status = "failed"
	Skipped Status = "skipped"
)

// NotReached is the note of a check that an earlier failure kept from running.
const NotReached = "it was not reached"

// A Report is what [Run] found.
type Report struct {
	Connector string        `json:"connector"`
	Role      protocol.Role `json:"role,omitempty"`
	Status    Status        `json:"status"`
	Checks    []*Result     `json:"checks"`
	// Written names the streams that a destination was given. They are not removed.
	Written []string `json:"streams_written,omitempty"`

	mu      sync.Mutex
	mask    func(string) string
	results map[check]*Result
}

// A Result is the outcome of one check.
type Result struct {
	Name     string    `json:"name"`
	Promise  string    `json:"promise"`
	Status   Status    `json:"status"`
	Findings []Finding `json:"findings,omitempty"`
	// Notes say what was left untested.
	Notes []string `json:"notes,omitempty"`
}

// A Finding is one way in which a check failed.
type Finding struct {
	Seen string `json:"seen"`
	Fix  string `json:"fix"`
}

func (r *Report) update(c check, change func(*Result)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.results == nil {
		r.results = map[check]*Result{}
	}
	if r.results[c] == nil {
		r.results[c] = &Result{Name: string(c), Promise: promises[c], Status: Skipped}
	}
	change(r.results[c])
}

// tried records that a check had something to work on. It passes unless it has a finding.
func (r *Report) tried(c check) {
	r.update(c, func(result *Result) { result.Status = Passed })
}

func (r *Report) fail(c check, fix, format string, args ...any) {
	f := Finding{Seen: r.mask(fmt.Sprintf(format, args...)), Fix: fix}
	r.update(c, func(result *Result) { result.Findings = remark(result.Findings, f) })
}

func (r *Report) note(c check, format string, args ...any) {
	text := r.mask(fmt.Sprintf(format, args...))
	r.update(c, func(result *Result) { result.Notes = remark(result.Notes, text) })
}

func remark[T comparable](list []T, v T) []T {
	if len(list) == maxRemarks || slices.Contains(list, v) {
		return list
	}
	return append(list, v)
}

func (r *Report) conclude(role protocol.Role, checks []check, skip []string) {
	r.Role, r.Status = role, Passed
	for _, c := range checks {
		r.update(c, func(result *Result) {
			switch {
			case slices.Contains(skip, result.Name):
				result.Status, result.Findings, result.Notes = Skipped, nil, []string{"left out with --skip"}
			case len(result.Findings) > 0:
				result.Status, r.Status = Failed, Failed
			case result.Status == Skipped && result.Notes == nil:
				result.Notes = []string{NotReached}
			}
			r.Checks = append(r.Checks, result)
		})
	}
}

// Count returns how many checks have the status.
func (r *Report) Count(s Status) (n int) {
	for _, result := range r.Checks {
		if result.Status == s {
			n++
		}
	}
	return n
}

// Details returns the findings and notes as lines of text. A fix that several findings share is given once.
func (r *Result) Details() string {
	var lines []string
	for i, f := range r.Findings {
		lines = append(lines, "seen: "+f.Seen)
		if i+1 == len(r.Findings) || r.Findings[i+1].Fix != f.Fix {
			lines = append(lines, "fix:  "+f.Fix)
		}
	}
	return strings.Join(append(lines, r.Notes...), "\n")
}

// WriteJUnit writes the report as a JUnit XML test suite.
func (r *Report) WriteJUnit(w io.Writer) error {
	type detail struct {
		Message string `xml:"message,attr"`
		Text    string `xml:",chardata"`
	}
	type testCase struct {
		Name    string  `xml:"name,attr"`
		Class   string  `xml:"classname,attr"`
		Failure *detail `xml:"failure"`
		Skipped *detail `xml:"skipped"`
	}
	suite := struct {
		XMLName  xml.Name   `xml:"testsuite"`
		Name     string     `xml:"name,attr"`
		Tests    int        `xml:"tests,attr"`
		Failures int        `xml:"failures,attr"`
		Skipped  int        `xml:"skipped,attr"`
		Cases    []testCase `xml:"testcase"`
	}{Name: r.Connector, Tests: len(r.Checks), Failures: r.Count(Failed), Skipped: r.Count(Skipped)}
	for _, result := range r.Checks {
		c := testCase{Name: result.Name, Class: r.Connector}
		switch result.Status {
		case Failed:
			c.Failure = &detail{Message: result.Findings[0].Seen, Text: result.Details()}
		case Skipped:
			c.Skipped = &detail{Message: result.Details()}
		}
		suite.Cases = append(suite.Cases, c)
	}
	body, err := xml.MarshalIndent(suite, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, body)
	}
	return err
}
