package testenv

import (
	"flag"
	"strconv"
	"sync"
	"testing"

	"pgregory.net/rapid"
)

var seedOnce sync.Once

// Check runs a property test with a fixed seed, unless -rapid.seed gives another.
func Check(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	seedOnce.Do(func() {
		if seed := flag.Lookup("rapid.seed"); seed.Value.String() == "0" {
			_ = seed.Value.Set("1")
		}
		_ = flag.Set("rapid.nofailfile", "true")
	})
	rapid.Check(t, property)
}

// CheckSome is [Check] with that many cases, for a property that starts programs. Its test must not be parallel.
func CheckSome(t *testing.T, cases int, property func(*rapid.T)) {
	t.Helper()
	if checks := flag.Lookup("rapid.checks"); checks.Value.String() == checks.DefValue {
		_ = checks.Value.Set(strconv.Itoa(cases))
		defer func() { _ = checks.Value.Set(checks.DefValue) }()
	}
	Check(t, property)
}
