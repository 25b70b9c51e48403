package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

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
	dataExtensions   = []string{".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx", ".gz", ".zst", ".zip"}
)

// A location is a URL or a path, with the system that it leads to.
type location struct {
	system
	value string
}

// locate returns nil if the text is not written as a URL or a path. An error does not repeat a URL, which may hold a password.
func locate(text string, role protocol.Role) (*location, error) {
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
	isSQLite, isData := slices.Contains(sqliteExtensions, extension), slices.Contains(dataExtensions, extension)
	isPath := strings.HasPrefix(text, ".") || strings.HasPrefix(text, "/") || strings.HasSuffix(text, "/")
	switch {
	case strings.Contains(text, ":") && !isPath && !exists(text): // as a REF has
		return nil, nil
	case isSQLite:
		return &location{sqliteFile, text}, nil
	case isData && role == protocol.RoleDestination:
		return nil, protocol.Configf("%s names one file, and files are written into a folder", text).
			WithHint("name a folder, such as ./out/, and set its format in a config; or name a SQLite file, such as out.db")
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

// addTo returns a config, which may be nil, with the key that names the location. That takes the place of the config's own.
func (l *location) addTo(written *config.Value) *config.Value {
	given, _ := protocol.Marshal(map[string]string{l.key: l.value}) // strings always encode
	settings := config.FromJSON("the command line", given)
	if written != nil {
		others := slices.DeleteFunc(slices.Clone(written.Members), func(m config.Member) bool { return m.Key == l.key })
		settings.Members = append(settings.Members, others...)
	}
	return settings
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
