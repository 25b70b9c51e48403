package protocol_test

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/protocol"
)

func codesIn(t *testing.T, path, pattern string) []protocol.Code {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	var codes []protocol.Code
	for _, match := range regexp.MustCompile(pattern).FindAllSubmatch(text, -1) {
		codes = append(codes, protocol.Code(match[1]))
	}
	return codes
}

func TestEveryCodeHasItsSectionInTheManual(t *testing.T) {
	assert.Equal(t, protocol.Codes, codesIn(t, "code.go", `Code = "(.*)"`), "every constant is listed")
	assert.Equal(t, protocol.Codes, codesIn(t, "../docs/troubleshooting.md", `(?m)^### (.*)$`))
	assert.Equal(t, "docs/troubleshooting.md#not-owned", protocol.CodeNotOwned.Section())
}

func TestCodesSurviveWrappingAndListing(t *testing.T) {
	var problems protocol.Problems
	problems.Add("a.yaml:1:1", protocol.CodeNameClash.Refusef("one"))
	problems.Add("a.yaml:2:1", protocol.Configf("two"))
	problems.Add("a.yaml:3:1", protocol.CodeModeNotPossible.Refusef("three"))
	wrapped := &protocol.Failure{Message: "outer", Err: fmt.Errorf("inner: %w", protocol.CodeNotOwned.Refusef("four"))}

	all := errors.Join(problems.Err(), wrapped, protocol.CodeNameClash.Refusef("five"))
	assert.Equal(t, []protocol.Code{protocol.CodeNameClash, protocol.CodeModeNotPossible, protocol.CodeNotOwned}, protocol.CodesOf(all))
	assert.Equal(t, protocol.CodeNotOwned, protocol.AsFailure(wrapped).Trace().Failure().Code)
}

func TestAConnectorsOwnCodeIsIgnored(t *testing.T) {
	trace := protocol.ErrorTrace{Message: "no", Code: "quota-exceeded"}
	assert.Empty(t, trace.Failure().Code)
}
