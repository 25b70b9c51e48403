package singer

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/lighterdata/lighter/protocol"
)

// A target is sent {"lighter_checkpoint": N} in place of each state: a value
// that is unique, not empty, and the same however it is written back.
const checkpointKey = "lighter_checkpoint"

// maxPendingBytes bounds the states that await an echo. Past it only each
// stream's latest is kept, whose echo confirms the earlier ones too.
const maxPendingBytes = 8 << 20

// echoes holds the states that a target has been told of and has not confirmed.
type echoes struct {
	mu      sync.Mutex
	pending []checkpoint
	bytes   int
	count   int64
}

type checkpoint struct {
	number int64
	stream protocol.StreamID // zero for a shared state
	line   []byte
}

// expect returns the number that stands for the state.
func (e *echoes) expect(state *protocol.State, line []byte) int64 {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.count++
	c := checkpoint{number: e.count, line: append(bytes.Clone(line), '\n')}
	if state.Stream != nil {
		c.stream = state.Stream.Descriptor.ID()
	}
	e.pending = append(e.pending, c)
	if e.bytes += len(line); e.bytes > maxPendingBytes {
		latest := map[protocol.StreamID]int64{}
		for _, c := range e.pending {
			latest[c.stream] = c.number
		}
		e.pending, e.bytes = slices.DeleteFunc(e.pending, func(c checkpoint) bool { return c.number != latest[c.stream] }), 0
	}
	return c.number
}

func (e *echoes) latest() int64 {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.count
}

// take returns the lines of the states up to a number that was sent.
func (e *echoes) take(number int64) (lines []byte) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for number <= e.count && len(e.pending) > 0 && e.pending[0].number <= number {
		lines, e.pending = append(lines, e.pending[0].line...), e.pending[1:]
	}
	e.bytes = max(0, e.bytes-len(lines))
	return lines
}

func (w *writer) confirm(number int64) (err error) {
	if lines := w.echoes.take(number); lines != nil {
		_, err = w.stdout.w.Write(lines)
	}
	return err
}

// listen confirms what the target echoes, and logs the text that it prints.
func (w *writer) listen(stdout io.Reader) error {
	lines := protocol.NewLineReader(stdout)
	for {
		line, err := lines.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		value := parseObject(line)
		if value == nil {
			w.log(line)
		} else if value.text("type") == typeState {
			value = value.child("value")
		}
		if err := w.confirm(decode[int64](value.get(checkpointKey))); err != nil {
			return err
		}
	}
}
