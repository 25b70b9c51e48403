// Package hub reads Meltano Hub's definition of a Singer tap or target. It does no I/O.
//
// A definition is only ever data. It gives words to show, a config schema, and the packages
// to install inside an image. It cannot name a program of the host, a mount or a network.
// Start at [Parse].
package hub

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strings"
	"unicode"

	"github.com/lighterdata/lighter/protocol"
)

// MaxDefinition is the size of the largest definition that is read. The Hub's own are under 100 KiB.
const MaxDefinition = 1 << 20

// A Plugin is one variant of a tap or target. Its text has no control characters but line breaks and tabs.
type Plugin struct {
	// Name is such as tap-csv, and Variant says whose it is, such as meltanolabs. Both are plain names.
	Name, Variant      string
	Label, Description string
	// Docs and Repo are web addresses, or empty.
	Docs, Repo string
	// PipURL is for showing. [Plugin.Requirements] gives what may be installed.
	PipURL string
	// Executable is the plain name of the command that the package installs.
	Executable string
	Role       protocol.Role
	// Capabilities are as Meltano names them.
	Capabilities []string
	// Hidden says that the Hub no longer offers this variant.
	Hidden bool

	pythons  []string
	settings []setting
	groups   [][]string
}

// definition is what the Hub's API serves for a variant.
type definition struct {
	Name, Variant, Label, Description, Docs, Repo, Executable, Python string

	PipURL       string `json:"pip_url"`
	Capabilities []string
	Hidden       bool
	Pythons      []string `json:"supported_python_versions"`
	Settings     []setting
	Groups       [][]string `json:"settings_group_validation"`
}

var plainName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,99}$`)

// IsPlainName reports whether a name is one word, which no program takes for a path or an option.
func IsPlainName(name string) bool { return plainName.MatchString(name) }

// Parse reads the JSON that the Hub's API serves for one variant.
func Parse(text []byte) (*Plugin, error) {
	if len(text) > MaxDefinition {
		return nil, damaged("it is larger than %d MiB", MaxDefinition>>20)
	}
	var d definition
	if err := json.Unmarshal(text, &d); err != nil {
		return nil, damaged("%v", err)
	}
	d.Executable = cmp.Or(d.Executable, d.Name)
	for _, field := range [][2]string{{"name", d.Name}, {"variant", d.Variant}, {"executable", d.Executable}} {
		if !IsPlainName(field[1]) {
			return nil, damaged("its %s %.100q is not a plain name", field[0], field[1])
		}
	}
	for _, s := range d.Settings {
		if strings.Count(s.Name, ".") >= maxDepth {
			return nil, damaged("the setting %.100q is nested more than %d deep", s.Name, maxDepth)
		}
	}
	p := &Plugin{
		Name: d.Name, Variant: d.Variant, Executable: d.Executable, Role: cmp.Or(RoleOf(d.Name), protocol.RoleSource),
		Label: printable(d.Label), Description: printable(d.Description), PipURL: printable(d.PipURL),
		Docs: webAddress(d.Docs), Repo: webAddress(d.Repo), Hidden: d.Hidden,
		pythons: d.Pythons, settings: d.Settings, groups: d.Groups,
	}
	for _, capability := range d.Capabilities {
		if IsPlainName(capability) {
			p.Capabilities = append(p.Capabilities, capability)
		}
	}
	if d.Python != "" {
		p.pythons = []string{strings.TrimPrefix(d.Python, "python")}
	}
	return p, nil
}

// RoleOf returns the role that a connector's name starts with, in Singer's words or Airbyte's, or "".
func RoleOf(name string) protocol.Role {
	prefix, _, _ := strings.Cut(name, "-")
	switch prefix {
	case "source", "tap":
		return protocol.RoleSource
	case "destination", "target":
		return protocol.RoleDestination
	}
	return ""
}

// WrapsAirbyte reports whether the plugin only starts Airbyte's image, for which it needs Docker.
func (p *Plugin) WrapsAirbyte() bool { return p.Executable == "tap-airbyte" }

func damaged(format string, args ...any) error {
	return protocol.Configf("the Hub's entry cannot be used: "+format, args...).
		WithHint("try another variant, or check what --connector-index names")
}

// printable removes what would steer a terminal.
func printable(text string) string {
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, text))
}

var webAddressPattern = regexp.MustCompile(`^https?://[!-~]+$`)

func webAddress(text string) string { return webAddressPattern.FindString(strings.TrimSpace(text)) }
