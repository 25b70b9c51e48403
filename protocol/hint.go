package protocol

import (
	"regexp"
	"strings"
)

var patternEscaper = strings.NewReplacer(`\`, `\\`, `.`, `\.`, `*`, `\*`, `?`, `\?`)

// Pattern returns the stream pattern that names the stream.
func (id StreamID) Pattern() string {
	if id.Namespace == "" {
		return patternEscaper.Replace(id.Name)
	}
	return patternEscaper.Replace(id.Namespace) + "." + patternEscaper.Replace(id.Name)
}

var plainWord = regexp.MustCompile(`^[\p{L}\p{N}_./-]+$`)

// StreamFlag returns a flag whose value names the stream, as it is typed into a shell.
func StreamFlag(flag string, id StreamID) string {
	value := id.Pattern()
	if value == "true" || value == "false" { // the flag would take these for all streams, or none
		value = `\` + value
	}
	if !plainWord.MatchString(value) {
		value = "'" + strings.ReplaceAll(value, "'", `'\''`) + "'"
	}
	return flag + "=" + value
}

// ReloadFlags returns the flags that read one stream again and lose nothing,
// for a [Failure.Hint].
func ReloadFlags(id StreamID) string {
	return StreamFlag("--refresh", id) + " --keep-history"
}
