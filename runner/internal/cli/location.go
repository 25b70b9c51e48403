package cli

import (
	"os"
	"strings"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/config"
	"github.com/lighterdata/lighter/runner/internal/connector"
)

// A system is a kind of place that one of the builtins reads.
type system struct {
	// name is the builtin's, less its role. key is the one of its config that says where the place is.
	name, key string
}

var systemsByScheme = map[string]system{
	"postgres":   {"postgres", "url"},
	"postgresql": {"postgres", "url"},
	"mysql":      {"mysql", "url"},
	"mariadb":    {"mysql", "url"},
	"s3":         {"file", "path"},
	"gs":         {"file", "path"},
}

// locate returns the system of a URL or of a file that exists, with the value of its key.
func locate(text string) (_ system, value string, found bool) {
	if path, isSQLite := strings.CutPrefix(text, "sqlite:"); isSQLite {
		return system{"sqlite", "path"}, strings.TrimPrefix(path, "//"), true
	}
	if scheme, _, isURL := strings.Cut(text, "://"); isURL {
		s, known := systemsByScheme[scheme]
		return s, text, known
	}
	_, err := os.Stat(text)
	return system{"file", "path"}, text, err == nil
}

// sourceAt reads a URL, a file or a REF, and its config file, which may be "". A bare word is refused, and never pulled.
// An error names the argument, since its text may hold a password.
func (f *containerFlags) sourceAt(argument, text, configFile string) (connector.Endpoint, error) {
	s, value, found := locate(text)
	isBareWord := !strings.Contains(text, ":") && configFile == ""
	switch {
	case !found && (isBareWord || strings.Contains(text, "://")):
		return connector.Endpoint{}, protocol.Configf("%s is no file, and no URL of a kind that can be read", argument).
			WithHint("write postgres://…, mysql://…, sqlite:PATH, a file, or a REF such as builtin:source-postgres with its config")
	case !found:
		return f.endpoint(text, configFile)
	}
	e, err := f.endpoint("builtin:source-"+s.name, configFile)
	if err != nil {
		return e, err
	}
	given, _ := protocol.Marshal(map[string]string{s.key: value}) // strings always encode
	settings := config.FromJSON("the command line", given)
	if e.Config != nil {
		settings.Members = append(settings.Members, e.Config.Members...)
	}
	e.Config = settings
	return e, nil
}
