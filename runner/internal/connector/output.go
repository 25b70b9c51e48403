package connector

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rs/zerolog"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/adapt/airbyte/cdk"
)

func (c *Call) drainStderr() {
	defer close(c.stderrDone)
	r := bufio.NewReader(c.process.Stderr())
	var line []byte
	for {
		part, more, err := r.ReadLine()
		if err != nil {
			return
		}
		if len(line) <= maxStderrLine {
			line = append(line, part...)
		}
		if !more {
			c.text(line)
			line = line[:0]
		}
	}
}

// holdsData matches text that looks like a message with rows, state or a config in it.
var holdsData = regexp.MustCompile(`"(RECORD|STATE|CONTROL)"|"(record|state|connectorConfig)"\s*:\s*\{`)

// text logs a line that is not a message.
func (c *Call) text(line []byte) {
	text := strings.TrimSpace(strings.ToValidUTF8(string(line), "\uFFFD"))
	switch {
	case text == "":
		return
	case len(line) > maxStderrLine:
		text = "(a line of over 1 MiB was left out)"
	case holdsData.Match(line):
		text = fmt.Sprintf("(a line of %d bytes that looks like data was left out)", len(line))
	}
	text = withoutState(text)
	c.log.Info().Msg(text)
	c.remember(text)
}

func (c *Call) remember(text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.last = append(c.last[max(0, len(c.last)+1-lastWordsKept):], text)
}

func (c *Call) lastWords() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	var b strings.Builder
	for i, line := range c.last {
		if i == 0 {
			b.WriteString("; its last output was:")
		}
		fmt.Fprintf(&b, "\n  %.500s", c.client.runtime.Masker.Mask(line))
	}
	return b.String()
}

// mattersToRun matches a line that was meant as a message which the run cannot do without.
var mattersToRun = regexp.MustCompile(`"(RECORD|STATE|TRACE|CONTROL)"|"(record|state)"\s*:\s*\{`)

// Handle deals with what any command may print: text, logs, errors, notices and
// config updates. It returns any other message. An error means that the line
// was a broken message, or that a config update could not be saved.
func (c *Call) Handle(line []byte) (*protocol.Message, error) {
	m, err := protocol.Decode(line)
	if err != nil {
		cutOff := bytes.HasPrefix(line, []byte(`{"`)) && !json.Valid(line)
		if cutOff || mattersToRun.Match(line) {
			return nil, c.Broken(line)
		}
		c.text(line)
		return nil, nil
	}
	switch {
	case m.Type == protocol.TypeLog:
		c.logMessage(m.Log)
	case m.Type == protocol.TypeControl:
		if m.Control.ConnectorConfig == nil || c.client.settings == nil {
			return nil, nil
		}
		if err := c.client.settings.save(c.ctx, m.Control.ConnectorConfig.Config); err != nil {
			return nil, fmt.Errorf("save the config that %s updated: %w", c.client, err)
		}
		zerolog.Ctx(c.ctx).Info().Msgf("saved a config update from %s", c.client)
	case m.Type == protocol.TypeTrace && m.Trace.Type == protocol.TraceError:
		c.traceError(cmp.Or(m.Trace.Error, &protocol.ErrorTrace{}))
	case m.Type == protocol.TypeTrace && m.Trace.Analytics != nil:
		if n := m.Trace.Analytics.Notice; n != nil { // other analytics are of no use here
			c.notice(*n)
			return m, nil
		}
	default:
		return m, nil
	}
	return nil, nil
}

// Broken returns the error for a line that is not a whole message. It does not quote the line.
func (c *Call) Broken(line []byte) error {
	return c.client.Fail(&protocol.Failure{
		Kind:    protocol.SystemError,
		Message: fmt.Sprintf("printed a message of %d bytes that is cut off or malformed%s", len(line), c.lastWords()),
		Hint:    "the connector crashed while writing, or prints other text to stdout; nothing after that line was saved",
	})
}

var logLevels = map[protocol.LogLevel]zerolog.Level{
	protocol.LevelFatal: zerolog.ErrorLevel,
	protocol.LevelError: zerolog.ErrorLevel,
	protocol.LevelWarn:  zerolog.WarnLevel,
	protocol.LevelInfo:  zerolog.InfoLevel,
}

// quotesState matches the start of a log line that goes on with a state's body,
// such as "Setting state of users stream to {".
var quotesState = regexp.MustCompile(`(?i)\bstate(:|=| is| to| of .{1,200}? (is|to))? ?(\[\s*)?\{`)

func withoutState(text string) string {
	if at := quotesState.FindStringIndex(text); at != nil {
		return strings.TrimRight(text[:at[1]], "[{ \n") + " (left out)"
	}
	return text
}

func (c *Call) logMessage(l *protocol.Log) {
	l.Message = withoutState(l.Message)
	level := logLevels[l.Level] // the zero level is debug
	c.log.WithLevel(level).Msg(strings.TrimSpace(l.Message + "\n" + l.StackTrace))
	if level == zerolog.ErrorLevel {
		c.remember(l.Message)
	}
}

func (c *Call) notice(n protocol.Notice) {
	if c.client.options.Notify != nil {
		c.client.options.Notify(n)
	} else if n.Kind == protocol.NoticeWarning && n.IfSelected {
		c.warnOfStream(n.Message)
	} else if n.Kind == protocol.NoticeWarning {
		c.log.Warn().Msg(n.Message)
	}
}

// mostStreamWarnings is how many of a check's warnings about single streams are shown.
const mostStreamWarnings = 10

func (c *Call) warnOfStream(text string) {
	shown := &c.client.streamWarnings
	if len(*shown) > mostStreamWarnings || slices.Contains(*shown, text) {
		return
	}
	*shown = append(*shown, text)
	if len(*shown) > mostStreamWarnings {
		text = "more streams have such warnings; `runner plan` shows those of the streams that you select"
	}
	c.log.Warn().Msg(text)
}

func (c *Call) traceError(t *protocol.ErrorTrace) {
	failure := t.Failure()
	failure.Message = cmp.Or(cdk.Cause(t), "an error with no message")
	c.log.Info().Msg(strings.TrimSpace(strings.Join([]string{"error: " + t.Message, t.InternalMessage, t.StackTrace}, "\n")))
	var stream protocol.StreamID
	if t.Stream != nil {
		stream = t.Stream.ID()
	}
	c.Report(stream, failure)
}
