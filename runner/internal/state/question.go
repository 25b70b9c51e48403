package state

import (
	"fmt"
	"strings"

	"github.com/lighterdata/lighter/protocol"
)

// A Question is something that keeps a run, or one stream, from going on until the user acts.
type Question struct {
	// Stream is zero for a question about the whole connection.
	Stream  protocol.StreamID `json:"stream,omitzero"`
	Code    protocol.Code     `json:"code,omitempty"`
	Message string            `json:"message"`
	Hint    string            `json:"hint,omitempty"`

	// The rest says which [Choices] answer it. If none is set, the settings or the systems must change.
	KeepState bool `json:"keep_state,omitempty"`
	// Adopt and Refresh are patterns that name only this stream.
	Adopt   string    `json:"adopt,omitempty"`
	Refresh string    `json:"refresh,omitempty"`
	History []History `json:"history,omitempty"`
	// Accept is such a pattern for [Choices.AcceptSchema].
	Accept string `json:"accept_schema_change,omitempty"`
}

func ask(code protocol.Code, stream protocol.StreamID, format string, args ...any) *Question {
	return &Question{Stream: stream, Code: code, Message: fmt.Sprintf("stream %s: ", stream) + fmt.Sprintf(format, args...)}
}

func (q *Question) hint(format string, args ...any) *Question {
	q.Hint = fmt.Sprintf(format, args...)
	return q
}

// Questions is an error that lists every one of them. It is a [protocol.ConfigError].
type Questions []*Question

func (qs Questions) Error() string {
	if len(qs) == 1 {
		return qs[0].Message
	}
	var b strings.Builder
	fmt.Fprintf(&b, "%d problems:", len(qs))
	for i, q := range qs {
		b.WriteString("\n  " + strings.ReplaceAll(q.Message, "\n", "\n  "))
		nextHasSameHint := i+1 < len(qs) && qs[i+1].Hint == q.Hint
		if q.Hint != "" && !nextHasSameHint {
			b.WriteString("\n    " + q.Hint)
		}
	}
	return b.String()
}

// Unwrap gives the error its kind and its hint, and the code of a single question.
func (qs Questions) Unwrap() error {
	failure := &protocol.Failure{Kind: protocol.ConfigError}
	switch {
	case len(qs) == 1:
		failure.Code, failure.Hint = qs[0].Code, qs[0].Hint
	case len(qs.flags()) == 1:
		failure.Hint = "choose a way on for each; the flags work together in one command"
	case len(qs.flags()) > 1:
		failure.Hint = "choose a way on for each; the flags (" + strings.Join(qs.flags(), ", ") + ") work together in one command"
	}
	return failure
}

// referToOrdinaryRun mends the hints that name flags which a command does not take.
func (qs Questions) referToOrdinaryRun(command string) {
	for _, q := range qs {
		if q.KeepState || q.Adopt != "" || q.Refresh != "" {
			q.Hint = command + " cannot settle that. In an ordinary run: " + q.Hint
		}
	}
}

// flags names those that answer some question.
func (qs Questions) flags() []string {
	var keepState, adopt, refresh, history bool
	for _, q := range qs {
		keepState = keepState || q.KeepState
		adopt = adopt || q.Adopt != ""
		refresh = refresh || q.Refresh != ""
		history = history || len(q.History) > 0
	}
	var flags []string
	if keepState {
		flags = append(flags, "--keep-state")
	}
	if adopt {
		flags = append(flags, "--adopt=NAME")
	}
	if refresh {
		flags = append(flags, "--refresh=STREAM")
	}
	if history {
		flags = append(flags, "--keep-history, --discard-history=STREAM")
	}
	return flags
}
