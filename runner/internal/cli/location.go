package cli

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/internal/datafile"
	"github.com/lighterdata/lighter/internal/suggest"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/config"
)

// A system is a kind of place that the builtins read and write.
type system struct {
	// name is the builtin's, less its role. key is the one of its config that says where the place is.
	name, key string
}

var (
	sqliteFile = system{"sqlite", "path"}
	files      = system{"file", "path"}

	systemsByScheme = map[string]system{
		"postgres":   {"postgres", "url"},
		"postgresql": {"postgres", "url"},
		"mysql":      {"mysql", "url"},
		"mariadb":    {"mysql", "url"},
		"s3":         files,
		"gs":         files,
	}
	sqliteExtensions = []string{".db", ".sqlite", ".sqlite3"}
)

// standardDevices are other names for "-".
var standardDevices = map[protocol.Role]string{protocol.RoleSource: "/dev/stdin", protocol.RoleDestination: "/dev/stdout"}

// A location is a URL or a path, with the system that it leads to.
type location struct {
	system
	value string
}

// locate returns nil if the text is not written as a URL or a path. An error does not repeat a URL, which may hold a password.
func locate(text string, role protocol.Role) (*location, error) {
	if text == datafile.Standard || role != "" && text == standardDevices[role] {
		return &location{files, datafile.Standard}, nil
	}
	if path, isFile := strings.CutPrefix(text, "file://"); isFile {
		return &location{files, path}, nil
	}
	if path, isSQLite := strings.CutPrefix(text, "sqlite:"); isSQLite {
		return &location{sqliteFile, strings.TrimPrefix(path, "//")}, nil
	}
	if scheme, _, isURL := strings.Cut(text, "://"); isURL {
		s, known := systemsByScheme[scheme]
		if !known {
			return nil, protocol.Configf("Lighter has no connector for a URL of that kind").
				WithHint("write postgres://…, mysql://…, sqlite:PATH, s3://… or gs://…, or find a connector with `runner connector search WORD`")
		}
		return &location{s, text}, nil
	}
	extension := strings.ToLower(filepath.Ext(text))
	isSQLite, isData := slices.Contains(sqliteExtensions, extension), datafile.IsNamed(text)
	isPath := strings.HasPrefix(text, ".") || strings.HasPrefix(text, "/") || strings.HasSuffix(text, "/")
	switch {
	case strings.Contains(text, ":") && !isPath && !exists(text): // as a REF has
		return nil, nil
	case isSQLite:
		return &location{sqliteFile, text}, nil
	case isData || isPath:
		return &location{files, text}, nil
	}
	return nil, nil
}

var connectorWord = regexp.MustCompile(`(^|[-_])(source|destination|tap|target)([-_]|$)`)

// isRelativePath reports whether a text that has the form of an image, such as exports/daily, is a path, and so must not be pulled.
func isRelativePath(text string) bool {
	first, _, hasSlash := strings.Cut(text, "/")
	mayBeNew := exists(first) && !strings.ContainsAny(text, ":@") && !connectorWord.MatchString(filepath.Base(text))
	return hasSlash && (exists(text) || mayBeNew)
}

// isStandard reports whether it is standard input or output. Like isOneFile, it takes nil.
func (l *location) isStandard() bool {
	return l != nil && l.system == files && l.value == datafile.Standard
}

// isOneFile reports whether it is that, or one file and not a folder or a glob.
func (l *location) isOneFile() bool {
	if l == nil || l.system != files {
		return false
	}
	if info, err := os.Stat(l.value); err == nil && !l.isStandard() {
		return !info.IsDir()
	}
	return l.isStandard() || datafile.IsNamed(l.value) && !isGlob(l.value)
}

// checkReadable refuses a local path that leads nowhere, and names the nearest that does.
func (l *location) checkReadable() error {
	isPath := l.key == "path" && !l.isStandard() && !strings.Contains(l.value, "://") && !strings.HasPrefix(l.value, "~")
	if _, err := os.Stat(l.value); !isPath || !errors.Is(err, fs.ErrNotExist) || isGlob(l.value) {
		return nil
	}
	folder, name := filepath.Split(strings.TrimSuffix(l.value, "/"))
	return protocol.Configf("there is no file or folder %s%s", l.value, suggest.DidYouMean(name, namesIn(folder))).WithHint("check the path")
}

// namesIn returns those of a folder's entries that can be listed.
func namesIn(folder string) (names []string) {
	entries, _ := os.ReadDir(filepath.Clean(folder))
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func isGlob(path string) bool { return strings.ContainsAny(path, "*?[{") }

// settings returns the config that names the location.
func (l *location) settings() *config.Value { return settingsOf(map[string]any{l.key: l.value}) }

func settingsOf(values map[string]any) *config.Value {
	given, _ := protocol.Marshal(values) // strings and booleans always encode
	return config.FromJSON("the command line", given)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
