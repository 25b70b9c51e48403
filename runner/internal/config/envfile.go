package config

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strings"

	"github.com/compose-spec/compose-go/v2/dotenv"
	"github.com/compose-spec/compose-go/v2/template"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/configspec"
)

var (
	// dollar matches each $, with the rest of a ${VAR} or the start of a ${VAR:-DEFAULT}.
	dollar = regexp.MustCompile(`\$(\{[A-Za-z_]\w*(\}|:-))?`)
	// onlyComment matches an assignment that has a comment and no value.
	onlyComment  = regexp.MustCompile(`(?m)^([\w \t]+=)[ \t]+#.*$`)
	errorLine    = regexp.MustCompile(`^line (\d+):`)
	variableName = regexp.MustCompile(`^[\w.-]+$`)
)

// The library would take the $word in a password for a variable, and an unset variable for an empty
// one. These marks prevent both, and are removed from the values. No text holds a NUL of its own.
const (
	literalMark  = "\x00"
	requiredMark = "?\x00"
)

func markDollars(text string) string {
	return dollar.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$" {
			return match + literalMark
		}
		if start, isWhole := strings.CutSuffix(match, "}"); isWhole {
			return start + requiredMark + "}"
		}
		return match
	})
}

var withoutMarks = strings.NewReplacer(requiredMark, "", literalMark, "")

// LoadEnvFiles returns the variables of files in Docker Compose's format; a later file wins. As in a
// config, only ${VAR} and ${VAR:-DEFAULT} are references. They see env, then earlier lines, then earlier files.
func LoadEnvFiles(paths []string, env Lookup) (map[string]string, error) {
	all := map[string]string{}
	for _, path := range paths {
		text, err := readEnvFile(path)
		if err != nil {
			return nil, err
		}
		variables, err := parseEnvFile(path, text, func(name string) (string, bool) {
			if value, isSet := env(name); isSet {
				return value, true
			}
			value, isSet := all[name]
			return value, isSet && !assigns(text, name)
		})
		if err != nil {
			return nil, err
		}
		maps.Copy(all, variables)
	}
	return all, nil
}

func assigns(text, name string) bool {
	return regexp.MustCompile(`(?m)^\s*(export\s+)?` + regexp.QuoteMeta(name) + `\s*=`).MatchString(text)
}

func readEnvFile(path string) (string, error) {
	data, err := readFile(path)
	if err != nil {
		return "", protocol.Configf("cannot read the env file %s: %v", path, err)
	}
	data, err = decodeText(data)
	if err != nil {
		return "", protocol.Configf("the env file %s %v", path, err)
	}
	return lineEnds.Replace(string(data)) + "\n", nil
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func parseEnvFile(path, text string, env Lookup) (map[string]string, error) {
	const hint = "write NAME=value on each line, and put a value with spaces, quotes or # in single quotes"
	variables, err := dotenv.UnmarshalWithLookup(markDollars(onlyComment.ReplaceAllString(text, "$1")), dotenv.LookupFn(env))
	if missing, isMissing := errors.AsType[*template.MissingRequiredError](err); isMissing {
		return nil, protocol.Configf("%s refers to the variable %s, which is not set", path, missing.Variable).
			WithHint("set it on an earlier line, or put the value in single quotes to keep it as it is")
	}
	if err != nil { // its text quotes the line, which may hold a secret
		place := path
		if line := errorLine.FindStringSubmatch(err.Error()); line != nil && !strings.Contains(err.Error(), "unterminated") {
			place = fmt.Sprintf("%s:%s", path, line[1])
		}
		why := "is not NAME=value"
		if strings.Contains(err.Error(), ": unterminated quoted value") {
			why = "has a quote that is never closed"
		}
		return nil, protocol.Configf("%s %s%s", place, why, pasted([]byte(text))).WithHint(hint)
	}
	for name, value := range variables {
		if !variableName.MatchString(name) {
			return nil, protocol.Configf("%s has a line that does not start with a variable's name%s", path, pasted([]byte(text))).WithHint(hint)
		}
		variables[name] = withoutMarks.Replace(value)
	}
	return variables, nil
}

// dbtSecretPrefix starts the names that dbt's users give their secrets.
const dbtSecretPrefix = "DBT_ENV_SECRET"

// SecretsIn returns what is secret by the look of a variable or a key, where no schema tells:
// the value, if it is named as secrets are, and the password of any URL.
func SecretsIn(name, value string) []string {
	secrets := configspec.URLPasswords(value)
	if configspec.LooksSecret(name) || strings.HasPrefix(name, dbtSecretPrefix) {
		secrets = append(secrets, value)
	}
	return secrets
}
