// Package yamlsyntax finds the line on which a YAML text went wrong, which may be far from where a parser gives up.
package yamlsyntax

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v4"
)

// Mistake returns the line of the text's first mistake, and its cause. The line is 0 if that is not known.
func Mistake(data []byte) (line int, cause string) {
	failure := firstError(data)
	if failure == nil {
		return 0, "it cannot be parsed"
	}
	return locate(failure, data)
}

const unclosedQuote = "a quote that opens on this line is not closed on it"

// locate passes on the library's wording, which is fixed but for an alias's name.
func locate(failure *yaml.LoadError, data []byte) (line int, cause string) {
	if isInQuote(failure) {
		return failure.ContextMark.Line, unclosedQuote
	}
	// An unclosed quote runs on to the next one, and only what follows that is refused.
	if earlier := firstError(linesBefore(data, failure.Mark.Line)); earlier != nil && isInQuote(earlier) {
		return earlier.ContextMark.Line, unclosedQuote
	}
	start := failure.ContextMark.Line
	switch {
	case strings.Contains(failure.Message, "anchor"):
		return failure.Mark.Line, "a value that starts with * names no anchor"
	case strings.Contains(failure.ContextMsg, "simple key"):
		return start, failure.Message
	case strings.Contains(failure.ContextMsg, "flow") && start != failure.Mark.Line:
		return failure.Mark.Line, fmt.Sprintf("%s, in the brackets that open on line %d", failure.Message, start)
	}
	return failure.Mark.Line, failure.Message
}

// isInQuote reports whether the text ended inside quotes.
func isInQuote(failure *yaml.LoadError) bool {
	return strings.Contains(failure.ContextMsg, "quoted scalar") && strings.Contains(failure.Message, "unexpected")
}

func linesBefore(data []byte, line int) []byte {
	size := 0
	for text := range bytes.Lines(data) {
		line--
		if line <= 0 {
			break
		}
		size += len(text)
	}
	return data[:size]
}

// firstError returns nil if the text parses.
func firstError(data []byte) *yaml.LoadError {
	dec := yaml.NewDecoder(bytes.NewReader(data))
	for {
		if err := dec.Decode(new(yaml.Node)); err != nil {
			failure, _ := errors.AsType[*yaml.LoadError](err)
			return failure
		}
	}
}
