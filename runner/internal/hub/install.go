package hub

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/lighterdata/lighter/protocol"
)

// The forms of a requirement that name no file of this machine.
const (
	packagePattern = `[A-Za-z0-9][\w.-]*(\[[\w.,-]+\])?`
	versionPattern = `(==|~=|!=|<=|>=|<|>)[\w.*+!-]+`
	addressPattern = `(git\+)?https://[A-Za-z0-9][\w.~:/@%+=&#?,\[\]-]*`
)

var (
	byName    = regexp.MustCompile(`^` + packagePattern + `(` + versionPattern + `(,` + versionPattern + `)*)?$`)
	byAddress = regexp.MustCompile(`^(` + packagePattern + `@)?` + addressPattern + `$`)
	// archive matches the names that pip takes for a file.
	archive = regexp.MustCompile(`(?i)\.(whl|zip|tar|tgz|tbz|txz|tlz|gz|bz2|xz|lz|lzma)(\[.*)?$`)
)

// Requirements returns the arguments for `pip install`. Each is a package's name or an https
// address. A pip_url with anything else, such as an option or a local path, is refused.
func (p *Plugin) Requirements() ([]string, error) {
	const hint = "if you trust the package, name it yourself with --package"
	var requirements []string
	for word := range strings.FieldsSeq(strings.ReplaceAll(p.PipURL, " @ ", "@")) {
		word = strings.Trim(word, `"'`)
		switch {
		case word == "-e" || word == "--editable": // nothing is edited in an image
		case strings.HasPrefix(word, "-"):
			return nil, protocol.Configf("the Hub's entry for %s gives pip the option %.100q, and an entry may only name packages", p.Name, word).WithHint(hint)
		case byAddress.MatchString(word), byName.MatchString(word) && !archive.MatchString(word):
			requirements = append(requirements, word)
		default:
			return nil, protocol.Configf("the Hub's entry for %s asks for %.100q, which is neither a package's name nor an https address", p.Name, word).WithHint(hint)
		}
	}
	if requirements == nil {
		return nil, protocol.Configf("the Hub's entry for %s names no package to install", p.Name).WithHint("name one with --package")
	}
	return requirements, nil
}

// usualPython is the minor version that most taps run on: 3.12 removed modules that older ones import.
const usualPython = 11

// Python returns the version of Python to run the plugin on, such as 3.11.
// It is the one nearest to the usual version among those that the entry lists.
func (p *Plugin) Python() string {
	var minors []int
	for _, version := range p.pythons {
		text, isThree := strings.CutPrefix(version, "3.")
		minor, err := strconv.ParseUint(text, 10, 8)
		if isThree && err == nil {
			minors = append(minors, int(minor))
		}
	}
	slices.Sort(minors)
	chosen := usualPython
	for _, minor := range minors {
		chosen = minor
		if minor >= usualPython {
			break
		}
	}
	return fmt.Sprintf("3.%d", chosen)
}
