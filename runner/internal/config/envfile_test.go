package config_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/runner/internal/config"
)

func loadEnvFiles(t *testing.T, texts ...string) (map[string]string, error) {
	var paths []string
	for i, text := range texts {
		paths = append(paths, filepath.Join(t.TempDir(), fmt.Sprintf("%d.env", i)))
		require.NoError(t, os.WriteFile(paths[i], []byte(text), 0o600))
	}
	return config.LoadEnvFiles(paths, func(name string) (string, bool) { return "real", name == "REAL" })
}

func TestAnEnvFileIsReadAsPeopleSaveIt(t *testing.T) {
	for text, want := range map[string]string{
		"A=b":                             "b",
		"\ufeffA=b\r\nB=c\r\n":            "b",
		"A=b\rB=c\r":                      "b",
		"\xff\xfeA\x00=\x00b\x00":         "b",
		"# note\n\nexport A = b  # why\n": "b",
		"A=\nB=c":                         "",
		"A= # fill this in\nB=c":          "",
		"A=#1":                            "#1",
		"A=pa#ss'wo\"rd=":                 "pa#ss'wo\"rd=",
		"A=pa$REAL$$1$":                   "pa$REAL$$1$",
		`A="pa$REAL$$ \$x ${ ${1}"`:       "pa$REAL$$ $x ${ ${1}",
		`A='${REAL} $B \n # x'`:           `${REAL} $B \n # x`,
		"A=\"one\r\ntwo\\nthree\"":        "one\ntwo\nthree",
		`A=C:\data\new`:                   `C:\data\new`,
		"B=p$w\nA=${B}@${REAL}/${C:-d}":   "p$w@real/d",
		"A=old\nA=new":                    "new",
	} {
		variables, err := loadEnvFiles(t, text)
		require.NoError(t, err, "%q", text)
		assert.Equal(t, want, variables["A"], "%q", text)
	}
}

func TestALaterEnvFileWins(t *testing.T) {
	variables, err := loadEnvFiles(t, "HOST=dev\nUSER_NAME=me", "HOST=prod\nURL=${USER_NAME}@${HOST}")
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"HOST": "prod", "USER_NAME": "me", "URL": "me@prod"}, variables)
}

func TestAMistakeInAnEnvFileQuotesNoValue(t *testing.T) {
	for text, want := range map[string]string{
		"A=b\nhunter2!":         "0.env:2 is not NAME=value",
		"A=b\nset B=hunter2":    "0.env:2 is not NAME=value",
		"A='hunter2\nB=c":       "a quote that is never closed",
		"=hunter2":              "does not start with a variable's name",
		"A=hunter2${UNSET}":     "the variable UNSET, which is not set",
		"A=hunter2\xe9":         "is not UTF-8",
		"```\nA=hunter2\n```\n": "a Markdown fence",
	} {
		_, err := loadEnvFiles(t, text)
		require.ErrorContains(t, err, want, "%q", text)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestAValueInSingleQuotesIsKeptAsItIs(t *testing.T) {
	testenv.Check(t, func(r *rapid.T) {
		value := rapid.StringMatching(`([$#"=? é{}]|\$\{A\}|:-|[a-c])*`).Draw(r, "value")
		variables, err := loadEnvFiles(t, "A='"+value+"'")
		require.NoError(r, err)
		require.Equal(r, value, variables["A"])
	})
}
