package cli

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/distribution/reference"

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
		"sftp":       files,
	}
	sqliteExtensions = []string{".db", ".sqlite", ".sqlite3"}
)

// standardDevices are other names for "-".
var standardDevices = map[protocol.Role]string{protocol.RoleSource: "/dev/stdin", protocol.RoleDestination: "/dev/stdout"}

// A location is a URL or a path, with the system that it leads to.
type location struct {
	system
	value string
	// device is the pipe or the device that takes the place of standard input or output, or "".
	device string
	// isWritten says that it is a destination, whose name is never a glob.
	isWritten bool
}

// locate returns nil if the text is not written as a URL or a path. An error does not repeat a URL, which may hold a password.
func locate(text string, role protocol.Role) (*location, error) {
	if text == datafile.Standard || role != "" && text == standardDevices[role] {
		return &location{system: files, value: datafile.Standard}, nil
	}
	if path, isFile := strings.CutPrefix(text, "file://"); isFile {
		return &location{system: files, value: path}, nil
	}
	if path, isSQLite := strings.CutPrefix(text, "sqlite:"); isSQLite {
		return locateSQLite(strings.TrimPrefix(path, "//"))
	}
	if scheme, _, isURL := strings.Cut(text, "://"); isURL {
		s, known := systemsByScheme[scheme]
		if !known {
			return nil, protocol.Configf("Lighter has no connector for a URL of that kind").
				WithHint("write postgres://…, mysql://…, sqlite:PATH, s3://…, gs://… or sftp://…, or find a connector with `runner connector search WORD`")
		}
		return &location{system: s, value: text}, nil
	}
	extension := strings.ToLower(filepath.Ext(text))
	isSQLite, isData := slices.Contains(sqliteExtensions, extension), datafile.IsNamed(text)
	isPath := strings.HasPrefix(text, ".") || strings.HasPrefix(text, "/") || strings.HasSuffix(text, "/")
	switch {
	case strings.Contains(timeOfDay.ReplaceAllString(text, ""), ":") && !isPath && !exists(text): // as a REF has
		return nil, nil
	case isSQLite:
		return &location{system: sqliteFile, value: text}, nil
	case isData || isPath:
		return &location{system: files, value: text}, nil
	}
	return nil, nil
}

// timeOfDay has the only colons that a file's name often has.
var timeOfDay = regexp.MustCompile(`\d\d(:\d\d)+`)

func locateSQLite(path string) (*location, error) {
	if path == "" || path == ":memory:" || strings.Contains(path, "?") && !exists(path) {
		return nil, protocol.Configf("sqlite: must be followed by the path of a file, and no options").WithHint("write it like sqlite:local.db")
	}
	return &location{system: sqliteFile, value: path}, nil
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
	return l.isStandard() || datafile.IsNamed(l.value) && (l.isWritten || !isGlob(l.value))
}

// prepare makes the location one for that role, or says why it cannot be.
func (l *location) prepare(role protocol.Role) error {
	l.isWritten = role == protocol.RoleDestination
	if l.system == files && l.isDevice() {
		l.device, l.value = l.value, datafile.Standard
	}
	if l.isWritten {
		return l.checkWritable()
	}
	return l.checkReadable()
}

// isDevice reports whether it is a pipe, as a shell's <(…) gives, or a destination such as /dev/null.
func (l *location) isDevice() bool {
	info, err := os.Stat(l.value)
	if err != nil || l.isStandard() {
		return false
	}
	return info.Mode()&fs.ModeNamedPipe != 0 || l.isWritten && info.Mode()&fs.ModeCharDevice != 0
}

// isAbsent reports whether it is a local path that leads nowhere.
func (l *location) isAbsent() bool {
	isPath := l.key == "path" && !l.isStandard() && !strings.Contains(l.value, "://") && !strings.HasPrefix(l.value, "~")
	_, err := os.Stat(l.value)
	return isPath && errors.Is(err, fs.ErrNotExist)
}

var endsInExtension = regexp.MustCompile(`[^/.]\.[A-Za-z]{2,8}$`)

// checkWritable refuses to make a folder under a name such as out.xml.
func (l *location) checkWritable() error {
	if l.system != files || !l.isAbsent() || datafile.IsNamed(l.value) || !endsInExtension.MatchString(l.value) {
		return nil
	}
	return protocol.Configf("%s is named like a file, but not of a format that can be written", l.value).
		WithHint("name a .csv, .tsv, .json, .jsonl, .parquet or .db file, or end the name with / for a folder")
}

// checkReadable refuses a local path that leads nowhere, and names the nearest that does.
func (l *location) checkReadable() error {
	if !l.isAbsent() || isGlob(l.value) {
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

// deviceFormat returns the config that the name of a pipe such as rows.csv stands for, or nil.
func (l *location) deviceFormat() *config.Value {
	format := strings.ToLower(strings.TrimPrefix(filepath.Ext(l.device), "."))
	if !slices.Contains([]string{"csv", "tsv", "json", "parquet"}, format) {
		return nil
	}
	return formatSetting(format)
}

func settingsOf(values map[string]any) *config.Value {
	given, _ := protocol.Marshal(values) // strings and booleans always encode
	return config.FromJSON("the command line", given)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// checkImage refuses what no registry is to be asked for. An error does not repeat it, since
// it may be a connection string with a password.
func checkImage(image string) error {
	extension := strings.ToLower(filepath.Ext(image))
	_, err := reference.ParseAnyReference(image)
	if err == nil && !datafile.IsNamed(image) && !slices.Contains(sqliteExtensions, extension) {
		return nil
	}
	return protocol.Configf("an argument is not a URL, a path, a name or an image").
		WithHint("write a URL like postgres://user:password@host/database, start a path with ./, or write an image like airbyte/source-github:2.1")
}
