package engine

import (
	"context"
	"encoding/json"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/lighterdata/lighter/runner/internal/secret"
	"github.com/lighterdata/lighter/runner/internal/store"
)

// Limits of a job's stored log. Past maxLogBytes only warnings and errors are
// kept, past twice that only the runner's, and past three times that only its errors.
const (
	maxLogLine  = 16 << 10
	maxLogBytes = 4 << 20
)

// WithLog returns a context whose zerolog logger masks each line and gives it
// to sink, one at a time. It is the only way into a log.
func WithLog(ctx context.Context, masker *secret.Masker, sink func(store.LogLine)) context.Context {
	ctx = context.WithValue(ctx, outerLogKey{}, zerolog.Ctx(ctx))
	return zerolog.New(zerolog.SyncWriter(logWriter{masker, sink})).Level(zerolog.DebugLevel).WithContext(ctx)
}

// outerLogKey finds the logger that [WithLog] replaced, such as the process's own.
type outerLogKey struct{}

// printUnsaved gives the process's log the lines that the store would not take.
func printUnsaved(ctx context.Context, job int64, lines []store.LogLine) {
	outer, ok := ctx.Value(outerLogKey{}).(*zerolog.Logger)
	if !ok {
		return
	}
	for _, line := range lines {
		outer.Warn().Msgf("job %d, not stored: %s %s %s: %s", job, line.Time.UTC().Format(time.RFC3339), line.Level, line.From, line.Message)
	}
}

type logWriter struct {
	masker *secret.Masker
	sink   func(store.LogLine)
}

func (w logWriter) Write(event []byte) (int, error) {
	line := store.LogLine{From: "runner"}
	if err := json.Unmarshal(event, &line); err != nil {
		return 0, err
	}
	line.Time, line.Message = time.Now(), strings.ReplaceAll(w.masker.Mask(line.Message), "\x00", "\uFFFD")
	if len(line.Message) > maxLogLine {
		line.Message = strings.ToValidUTF8(line.Message[:maxLogLine], "") + " [cut]"
	}
	w.sink(line)
	return len(event), nil
}

// A logBuffer holds a job's lines until they are stored.
type logBuffer struct {
	mu    sync.Mutex
	lines []store.LogLine
	bytes int
}

func (b *logBuffer) add(line store.LogLine) {
	important := line.Level == zerolog.LevelWarnValue || line.Level == zerolog.LevelErrorValue
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case line.Level == zerolog.LevelDebugValue,
		b.bytes > maxLogBytes && !important,
		b.bytes > 2*maxLogBytes && line.From != "runner",
		b.bytes > 3*maxLogBytes && line.Level != zerolog.LevelErrorValue:
		return
	}
	before := b.bytes
	b.lines, b.bytes = append(b.lines, line), b.bytes+len(line.Message)+64
	if before <= maxLogBytes && b.bytes > maxLogBytes {
		b.lines = append(b.lines, store.LogLine{
			Time: line.Time, Level: zerolog.LevelWarnValue, From: "runner",
			Message: "the log has reached 4 MiB; only warnings and errors are kept from here on",
		})
	}
}

func (b *logBuffer) take() []store.LogLine {
	b.mu.Lock()
	defer b.mu.Unlock()
	lines := b.lines
	b.lines = nil
	return lines
}

// putBack undoes take.
func (b *logBuffer) putBack(lines []store.LogLine) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lines = append(lines, b.lines...)
}
