package drift

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// A way is one of the things that a hint offers.
type way struct {
	// command takes the place of the one that stopped, if it is set.
	command []string
	flags   []string
	// renames says to give the stream a new name with "as".
	renames bool
	// mode is one to sync it in.
	mode string
}

var (
	// A hint is on a line of its own, or indented under one of several problems.
	hintLine       = regexp.MustCompile(`(?m)^(?:hint: |    )(.+)$`)
	betweenWays    = regexp.MustCompile(`[;,] or |\. Or,? |\. If |\. Otherwise,? `)
	commandPattern = regexp.MustCompile("`runner ((?:run|refresh|verify) [^`]+)`")
	flagPattern    = regexp.MustCompile(`--(?:keep-state|adopt|refresh|keep-history|discard-history)(?:=[\w.]*\w)?`)
	modePattern    = regexp.MustCompile(`^the connectors offer these modes: ([a-z-]+)`)
	renamePattern  = regexp.MustCompile(`(?:new|another) name with "as"`)
)

// hintsIn returns the hint of each problem that the runner printed.
func hintsIn(stderr string) []string {
	_, problems, _ := strings.Cut(stderr, "error: ")
	var hints []string
	for _, match := range hintLine.FindAllStringSubmatch(problems, -1) {
		if !strings.HasPrefix(match[1], "choose a way on for each") {
			hints = append(hints, match[1])
		}
	}
	return hints
}

// waysIn returns the ways on that a hint offers. To undo the change is not one of them.
func waysIn(hint string) []way {
	if match := modePattern.FindStringSubmatch(hint); match != nil {
		return []way{{mode: match[1]}}
	}
	var ways []way
	for _, part := range betweenWays.Split(hint, -1) {
		if required, _, hasOption := strings.Cut(part, "; with "); hasOption {
			ways = append(ways, waysIn(required)...)
		}
		offered := way{renames: renamePattern.MatchString(part)}
		if match := commandPattern.FindStringSubmatch(part); match != nil {
			offered.command = strings.Fields(match[1])
		} else {
			offered.flags = flagPattern.FindAllString(part, -1)
		}
		if offered.command != nil || offered.flags != nil || offered.renames {
			ways = append(ways, offered)
		}
	}
	return ways
}

// followHints does what a user would after a stop, and returns the command to run next.
// Where a hint offers several ways, any of them must work.
func (c *connection) followHints(command []string, stderr string) []string {
	w := c.w
	hints := hintsIn(stderr)
	if len(hints) == 0 {
		fail(uselessHint, "there is no hint")
	}
	if w.oldName != "" && strings.Contains(stderr, w.oldName) {
		w.log("lighter.yaml no longer names %s", w.oldName)
		w.oldName = ""
		return command
	}
	for _, hint := range hints {
		ways := waysIn(hint)
		if len(ways) == 0 {
			fail(uselessHint, "%q offers no way on", hint)
		}
		chosen := oneOf(w.random, ways)
		if chosen.renames {
			w.oldName = ""
			c.renameTable()
		}
		if chosen.mode != "" {
			w.log("mode: %s", chosen.mode)
			c.mode = chosen.mode
		}
		if chosen.command != nil {
			command = chosen.command
		}
		command = slices.Concat(command, where(chosen.flags, func(flag string) bool { return !slices.Contains(command, flag) }))
	}
	return command
}

func (c *connection) renameTable() {
	c.table = fmt.Sprint("copy", c.w.next())
	c.w.log("as: %s", c.table)
}

func TestHintsAreReadAsAUserWould(t *testing.T) {
	stderr := `error: 2 problems:
  stream public.orders: its cursor was ["id"] and is now ["updated_at"]
    undo the change, or reload it with --refresh=public.orders --keep-history.
  stream public.users: table "public.users" already exists
    write to another name with "as", or take it over with --adopt=users
hint: choose a way on for each; the flags (--adopt=NAME, --refresh=STREAM) work together in one command
`
	var ways [][]way
	for _, hint := range hintsIn(stderr) {
		ways = append(ways, waysIn(hint))
	}
	assert.Equal(t, [][]way{
		{{flags: []string{"--refresh=public.orders", "--keep-history"}}},
		{{renames: true}, {flags: []string{"--adopt=users"}}},
	}, ways)
	assert.Equal(t, []way{{command: []string{"refresh", "shop", "--keep-history"}}}, waysIn("take a new snapshot with `runner refresh shop --keep-history`"))
	assert.Empty(t, waysIn("read the log with `runner jobs logs 3`"))
}
