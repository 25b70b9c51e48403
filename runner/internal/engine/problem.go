package engine

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/connector"
	"github.com/lighterdata/lighter/runner/internal/secret"
	"github.com/lighterdata/lighter/runner/internal/state"
)

// A Problem is an error as it is shown.
type Problem struct {
	Message string               `json:"message"`
	Hint    string               `json:"hint,omitempty"`
	Kind    protocol.FailureKind `json:"kind"`
	// Codes name the causes that the manual explains, and See has the section for each.
	Codes []protocol.Code `json:"codes,omitempty"`
	See   []string        `json:"see,omitempty"`
	// Refused says that the runner found a mistake in what it was given, as
	// opposed to a connector failing.
	Refused bool `json:"refused,omitempty"`
	// Questions are the parts of Message that the rules for loading raised, each with what answers it.
	Questions []state.Question `json:"questions,omitempty"`
}

// Describe returns err as it is shown.
func Describe(err error, masker *secret.Masker) *Problem {
	const most = 10
	causes := split(err)
	var lines, hints []string
	add := func(list *[]string, text string) {
		if text != "" && !slices.Contains(*list, text) {
			*list = append(*list, text)
		}
	}
	for _, cause := range causes[:min(most, len(causes))] {
		add(&lines, cause.Error())
		add(&hints, protocol.AsFailure(cause).Hint)
	}
	if len(causes) > most {
		lines = append(lines, fmt.Sprintf("and %d more", len(causes)-most))
	}
	f := protocol.AsFailure(err)
	_, fromConnector := errors.AsType[*connector.Error](err)
	_, othersLoaded := errors.AsType[stoppedStreams](err)
	p := &Problem{
		Message: masker.Mask(strings.Join(lines, "\n")), Hint: masker.Mask(strings.Join(hints, "\n")), Kind: f.Kind,
		Refused: f.Kind == protocol.ConfigError && !fromConnector && !othersLoaded,
	}
	p.addCodes(protocol.CodesOf(err)...)
	for _, q := range questionsIn(err) {
		p.addCodes(q.Code)
		masked := *q
		masked.Message, masked.Hint = masker.Mask(q.Message), masker.Mask(q.Hint)
		p.Questions = append(p.Questions, masked)
	}
	return p
}

func (p *Problem) addCodes(codes ...protocol.Code) {
	for _, code := range codes {
		if code != "" && !slices.Contains(p.Codes, code) {
			p.Codes = append(p.Codes, code)
			p.See = append(p.See, code.Section())
		}
	}
}

func questionsIn(err error) state.Questions {
	if stopped, ok := errors.AsType[stoppedStreams](err); ok {
		return stopped.Questions
	}
	questions, _ := errors.AsType[state.Questions](err)
	return questions
}

// split undoes [errors.Join].
func split(err error) []error {
	if err == nil {
		return nil
	}
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		return []error{err}
	}
	var all []error
	for _, cause := range joined.Unwrap() {
		all = append(all, split(cause)...)
	}
	return all
}
