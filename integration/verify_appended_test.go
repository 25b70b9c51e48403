package integration

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestARepairDoesNotAppendOldRowsAgainForANewColumn(t *testing.T) {
	t.Parallel()
	l := newEventLog(t)
	l.into("file", "path: out")
	l.addAndRun()
	l.src.Must("ALTER TABLE events ADD kind text DEFAULT 'click'")
	l.ok("run")
	l.verifies(isEqual, "log")
	l.ok("verify", "log", "--repair")
	assert.Equal(t, 1, strings.Count(l.read("out/events.jsonl"), "\n"))
	assert.NoFileExists(t, l.path("out/events.part00002.jsonl"))
}
