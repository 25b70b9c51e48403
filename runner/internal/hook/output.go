package hook

import (
	"bytes"
	"regexp"
	"strings"
)

// maxLine is how much of a line is kept. It is well above what a log
// shows of one, so that a secret which is cut in two here is not shown.
const maxLine = 256 << 10

// A lineWriter passes on whole lines, so that each can be masked.
type lineWriter struct {
	emit func(string)
	line []byte
}

func (w *lineWriter) Write(p []byte) (int, error) {
	for part := range bytes.Lines(p) {
		w.line = append(w.line, part[:min(len(part), maxLine-len(w.line))]...)
		if bytes.HasSuffix(part, []byte("\n")) {
			w.flush()
		}
	}
	return len(p), nil
}

// flush ends the line.
func (w *lineWriter) flush() {
	line := strings.TrimRight(colour.ReplaceAllString(string(w.line), ""), " \t\r\n")
	w.line = w.line[:0]
	if line != "" {
		w.emit(line)
	}
}

// colour matches the codes that programs such as dbt print even where there is no terminal.
var colour = regexp.MustCompile("\x1b\\[[0-9;]*m")
