package launch

import (
	"path"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/protocol"
)

// Kind says how a connector starts.
type Kind string

// The kinds of connector.
const (
	Image   Kind = "docker"
	Builtin Kind = "builtin"
	Exec    Kind = "exec"
)

// LocalRegistry is the prefix of first-party images, and of those made from Meltano Hub. They are built, never pulled.
const LocalRegistry = "lighter.local/"

// A Ref names a connector.
type Ref struct {
	Kind Kind
	// Target is the image, the builtin's name or the executable.
	Target string
	// Singer says that it is a Singer tap or target.
	Singer bool
}

// IsDescriptor reports whether r names a file that describes a Singer tap or
// target. Its kind is [Exec], since such a file can name any program.
func (r Ref) IsDescriptor() bool {
	return r.Singer && r.Kind == Exec && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(r.Target)))
}

// IsHubImage reports whether r has the name that `runner connector build hub:NAME` gives an image.
func (r Ref) IsHubImage() bool {
	isSinger := strings.Contains(r.Name(), "tap-") || strings.HasPrefix(r.Name(), "target-")
	return r.Kind == Image && isSinger && strings.HasPrefix(r.Target, LocalRegistry+r.Name())
}

// HubBuildCommand returns the command that makes such an image.
func (r Ref) HubBuildCommand() string {
	command := "runner connector build hub:" + r.Name()
	if r.Target != LocalRegistry+r.Name() {
		command += " --tag " + r.Target
	}
	return command
}

// ParseRef reads a REF as the user writes it.
func ParseRef(s string) (Ref, error) {
	rest, singer := strings.CutPrefix(strings.TrimSpace(s), "singer:")
	ref := Ref{Kind: Image, Target: rest, Singer: singer}
	for _, kind := range []Kind{Image, Builtin, Exec} {
		if target, ok := strings.CutPrefix(rest, string(kind)+":"); ok {
			ref.Kind, ref.Target = kind, target
		}
	}
	if file := (Ref{Kind: Exec, Target: ref.Target, Singer: singer}); file.IsDescriptor() && (ref.Target == rest || ref == file) {
		ref = file
		if !strings.Contains(ref.Target, "/") {
			ref.Target = "./" + ref.Target
		}
	}
	if ref.Target == "" || singer && ref.Kind == Builtin {
		return Ref{}, protocol.Configf("%q does not name a connector", s).
			WithHint("write an image name, builtin:NAME, exec:PATH, singer:IMAGE, singer:exec:PATH or singer:FILE.yaml")
	}
	return ref, nil
}

// String returns a REF that parses back to r.
func (r Ref) String() string {
	var prefix string
	if r.Singer {
		prefix = "singer:"
	}
	if short, err := ParseRef(prefix + r.Target); err == nil && short == r {
		return prefix + r.Target
	}
	return prefix + string(r.Kind) + ":" + r.Target
}

// Name returns the connector's short name, such as "source-postgres". It stays
// the same across versions and registries, and between image and builtin.
func (r Ref) Name() string {
	name := r.Target
	if r.IsDescriptor() {
		name = strings.TrimSuffix(name, path.Ext(name))
	}
	if r.Kind != Image {
		return path.Base(name)
	}
	name, _, _ = strings.Cut(name, "@")
	name, _, _ = strings.Cut(path.Base(name), ":")
	return name
}

// MarshalText implements [encoding.TextMarshaler].
func (r Ref) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (r *Ref) UnmarshalText(text []byte) (err error) {
	*r, err = ParseRef(string(text))
	return err
}
