package cli

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mattn/go-runewidth"
	"github.com/rs/zerolog"
	"golang.org/x/term"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/store"
)

// plainInterval is the time between two lines of progress where there is no terminal.
const plainInterval = 10 * time.Second

// A console is stderr. On a terminal it keeps live progress below the log lines.
type console struct {
	file  *os.File
	live  bool
	level zerolog.Level
	// place is the flags that a suggested command needs to act where this one does.
	place []string

	mu    sync.Mutex
	runs  map[string]*meter
	drawn int // lines of live progress on the screen
}

func newConsole(file *os.File) *console {
	live := term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" && os.Getenv("CI") == ""
	return &console{file: file, live: live, level: zerolog.InfoLevel, runs: map[string]*meter{}}
}

func (c *console) setLevel(name string) (err error) {
	if !slices.Contains([]string{"debug", "info", "warn", "error"}, name) {
		return protocol.Configf("there is no log level %q", name).WithHint("use debug, info, warn or error")
	}
	c.level, err = zerolog.ParseLevel(name)
	return err
}

// logger returns the sink for the log of one run. label tells it from other runs, and may be empty.
func (c *console) logger(label string) func(store.LogLine) {
	return func(line store.LogLine) {
		level, _ := zerolog.ParseLevel(line.Level)
		isConnector := line.From != "runner" && line.From != engine.FromHook
		if isConnector && level == zerolog.InfoLevel { // it is in the job's log
			level = zerolog.DebugLevel
		}
		if level < c.level {
			return
		}
		text := line.Message
		if c.level > zerolog.DebugLevel && isConnector { // without the stack trace
			text, _, _ = strings.Cut(text, "\n")
		}
		if line.From != engine.FromHook {
			text = withPlace(text, c.place)
		}
		if line.From != "runner" {
			text = line.From + ": " + text
		} else if level >= zerolog.WarnLevel {
			text = "warning: " + text
		}
		c.println(labelled(label, text))
	}
}

func labelled(label, text string) string {
	if label == "" {
		return text
	}
	return "[" + label + "] " + text
}

func (c *console) problem(label string, p *engine.Problem) {
	text := labelled(label, "error: "+p.Message)
	if p.Hint != "" {
		text += "\n" + labelled(label, "hint: "+p.Hint)
	}
	for _, section := range p.See {
		text += "\n" + labelled(label, "see: "+section)
	}
	c.advise(text)
}

// advise prints a text that may suggest a command.
func (c *console) advise(text string) { c.println(withPlace(text, c.place)) }

func (c *console) println(text string) {
	c.aside(func() { fmt.Fprintln(c.file, printable(text)) })
}

// aside runs write with the live progress out of its way.
func (c *console) aside(write func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.drawn > 0 {
		fmt.Fprintf(c.file, "\r\x1b[%dA\x1b[J", c.drawn)
		c.drawn = 0
	}
	write()
	c.draw()
}

// progress shows the figures of the run with that label.
func (c *console) progress(label string, r *engine.Result) {
	if c.level > zerolog.InfoLevel {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	m := c.runs[label]
	if m == nil {
		m = newMeter()
		c.runs[label] = m
	}
	m.update(r)
	if c.live {
		c.draw()
	} else if time.Since(m.printed) >= plainInterval {
		m.printed = time.Now()
		fmt.Fprintln(c.file, printable(labelled(label, m.summary())))
	}
}

// finished takes a run's progress off the screen.
func (c *console) finished(label string) {
	c.aside(func() { delete(c.runs, label) })
}

func (c *console) draw() {
	if !c.live || len(c.runs) == 0 {
		return
	}
	width, height, err := term.GetSize(int(c.file.Fd()))
	if err != nil || width == 0 {
		width, height = 80, 24
	}
	var lines []string
	for _, label := range slices.Sorted(maps.Keys(c.runs)) {
		m := c.runs[label]
		lines = append(append(lines, m.streamLines(max(0, (height-2)/len(c.runs)-2))...), labelled(label, m.summary()))
	}
	var b strings.Builder
	if c.drawn > 0 {
		fmt.Fprintf(&b, "\r\x1b[%dA", c.drawn)
	}
	c.drawn = min(len(lines), max(1, height-1))
	for _, line := range lines[:c.drawn] {
		b.WriteString(runewidth.Truncate(line, width-1, "") + "\x1b[K\n")
	}
	fmt.Fprint(c.file, b.String()+"\x1b[J")
}
