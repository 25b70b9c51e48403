package integration

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
)

// A reader follows a page of the manual. It saves each block that comes after
// "Save this as `NAME`:", and runs each command of a console block. That must print
// the lines below it, where … stands for any lines. Other blocks are not run.
type reader struct {
	*workspace
	// exports are the export commands so far.
	exports string
}

func newReader(t *testing.T, env ...string) *reader {
	path := "PATH=" + filepath.Dir(testenv.Binary(t, "./runner")) + ":" + os.Getenv("PATH")
	return &reader{workspace: newWorkspace(t, with(env, path)...)}
}

var (
	fencedBlock = regexp.MustCompile("(?ms)(?:Save this as `([^`]+)`:\n\n)?^```(\\w+)\n(.*?)^```$")
	// A command may go on over several lines, with backslashes.
	commandAndOutput = regexp.MustCompile(`(?m)^\$ ((?:.*\\\n)*.*)\n((?:[^$\n].*\n|\n)*)`)
	runsUntilStopped = regexp.MustCompile(`^runner (serve|run .*--follow)`)
	reportsFailure   = regexp.MustCompile(`(?m)^(error|hint): `)
)

// follow takes pairs of a text in the page and what stands for it in the test.
func (r *reader) follow(page string, replacements ...string) {
	text := strings.NewReplacer(replacements...).Replace(projectFile(r.t, page))
	commands := 0
	for _, block := range fencedBlock.FindAllStringSubmatch(text, -1) {
		name, language, content := block[1], block[2], block[3]
		switch {
		case name != "":
			r.write(name, content)
		case language == "console":
			for _, step := range commandAndOutput.FindAllStringSubmatch(content, -1) {
				r.enter(step[1], step[2])
				commands++
			}
		}
	}
	require.Positive(r.t, commands)
}

func (r *reader) enter(line, want string) {
	if strings.HasPrefix(line, "export ") {
		r.exports += line + "\n"
		return
	}
	if runsUntilStopped.MatchString(line) {
		r.leaveRunning(line, want)
		return
	}
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	defer cancel()
	got, err := r.shell(ctx, line).CombinedOutput()
	r.t.Logf("$ %s\n%s", line, got)
	assert.Equal(r.t, reportsFailure.MatchString(want), err != nil, "whether `%s` fails", line)
	if !regexp.MustCompile(outputPattern(want) + "$").MatchString(normalized(string(got))) {
		assert.Equal(r.t, normalized(want), normalized(string(got)), "$ %s", line)
	}
}

// leaveRunning waits for the start of a command's output. A server then stays up
// for the rest of the page, and any other command gets Ctrl-C.
func (r *reader) leaveRunning(line, want string) {
	var got syncBuffer
	cmd := r.shell(context.Background(), "exec "+line)
	cmd.Stdout, cmd.Stderr = &got, &got
	require.NoError(r.t, cmd.Start())
	stop := func() {
		_ = cmd.Process.Signal(syscall.SIGINT)
		assert.NoError(r.t, cmd.Wait(), "$ %s\n%s", line, got.String())
	}
	pattern := regexp.MustCompile(outputPattern(want))
	assert.Eventually(r.t, func() bool { return pattern.MatchString(normalized(got.String())) }, patience, 20*time.Millisecond, "$ %s", line)
	r.t.Logf("$ %s\n%s", line, got.String())
	if strings.HasPrefix(line, "runner serve") {
		r.t.Cleanup(stop)
	} else {
		stop()
	}
}

func (r *reader) shell(ctx context.Context, line string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "sh", "-c", r.exports+line)
	cmd.Dir, cmd.Env = r.dir, r.env
	return cmd
}

func outputPattern(want string) string {
	return "^" + strings.ReplaceAll(regexp.QuoteMeta(normalized(want)), "…\n", `(?s:.*?)`)
}

// varying lists what differs from run to run or from machine to machine.
var varying = []struct {
	pattern *regexp.Regexp
	stable  string
}{
	{regexp.MustCompile(`(?m)^(\[\S+\] )?[\d,]+ records? read, .*\n`), ""}, // a slow machine prints progress
	{regexp.MustCompile(`\b\d+\.\ds\b`), "TIME"},
	{regexp.MustCompile(`\b[\d.]+ [kM]?B\b`), "SIZE"},
	{regexp.MustCompile(`([_-])[0-9a-f]{8,12}\b`), "${1}ID"},
	{regexp.MustCompile(`\blt_\w+`), "TOKEN"},
	{regexp.MustCompile(` +`), " "},
}

func normalized(output string) string {
	for _, v := range varying {
		output = v.pattern.ReplaceAllString(output, v.stable)
	}
	return output
}
