// Package scaffold writes the folder of a new connector.
package scaffold

import (
	"bytes"
	"cmp"
	"embed"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing/fstest"
	"text/template"

	"github.com/lighterdata/lighter"
	"github.com/lighterdata/lighter/internal/suggest"
	"github.com/lighterdata/lighter/protocol"
)

// A project is the .tmpl files of templates/TEMPLATE and templates/TEMPLATE-ROLE,
// which may include the other files there.
//
//go:embed all:templates
var templates embed.FS

// Templates names the kinds of project.
var Templates = []string{"go", "python", "http"}

// A Project is a new connector.
type Project struct {
	// Dir must not exist yet, or be empty. Its last element is the connector's name.
	Dir      string `json:"dir"`
	Name     string `json:"name"`
	Template string `json:"template"`
	// Role is a source, unless it is given or the name starts with "destination".
	Role protocol.Role `json:"role"`
}

// validName is that of a folder, a program, a Go module and an image alike.
var validName = regexp.MustCompile(`^[a-z][a-z0-9]*([-_][a-z0-9]+)*$`)

// Create fills in the project's name and role, and writes its files.
func (p *Project) Create() error {
	if err := p.settle(); err != nil {
		return err
	}
	files, err := p.render()
	switch {
	case err != nil:
	case p.Template == "go":
		err = addModule(files, p.Name)
	case p.Template == "http":
		files[lighter.DescriptionFile] = &fstest.MapFile{Data: lighter.Description}
	}
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(p.Dir)
	if len(entries) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return protocol.Configf("%s exists already", p.Dir).WithHint("choose another name, or move it out of the way")
	}
	if err := os.CopyFS(p.Dir, files); err != nil {
		return &protocol.Failure{Kind: protocol.ConfigError, Message: "cannot write " + p.Dir, Hint: "choose a folder that you may write in", Err: err}
	}
	return nil
}

func (p *Project) settle() error {
	dir, err := filepath.Abs(p.Dir)
	if err != nil {
		return err
	}
	p.Name = filepath.Base(dir)
	named := protocol.RoleSource
	if strings.HasPrefix(p.Name, string(protocol.RoleDestination)) {
		named = protocol.RoleDestination
	}
	switch p.Role = cmp.Or(p.Role, named); {
	case !validName.MatchString(p.Name):
		return protocol.Configf("%q cannot name a connector", p.Name).
			WithHint("use lower-case letters, digits and dashes, as in source-shop or destination-crm")
	case !slices.Contains(Templates, p.Template):
		return protocol.Configf("there is no template %q%s", p.Template, suggest.DidYouMean(p.Template, Templates)).
			WithHint("the templates are %s", strings.Join(Templates, ", "))
	case p.Template == "http" && p.Role != protocol.RoleSource:
		return protocol.Configf("the template http makes only sources").WithHint("use the template go or python, or see builtin:destination-webhook")
	case p.Role != named && strings.HasPrefix(p.Name, string(named)):
		return protocol.Configf("%s is the name of a %s, not of a %s", p.Name, named, p.Role).WithHint("leave out --role, or choose another name")
	}
	return nil
}

// render returns the files of the project's templates. NAME in a file's name is the connector's.
func (p *Project) render() (fstest.MapFS, error) {
	shared := path.Join("templates", p.Template)
	own, _ := fs.Glob(templates, shared+"-"+string(p.Role)+"/*") // the pattern is valid
	all, err := template.ParseFS(templates, append(own, shared+"/*")...)
	if err != nil {
		return nil, err
	}
	files := fstest.MapFS{}
	for _, t := range all.Templates() {
		name, isFile := strings.CutSuffix(t.Name(), ".tmpl")
		if !isFile {
			continue
		}
		var text bytes.Buffer
		if err := t.Execute(&text, p); err != nil {
			return nil, err
		}
		file := &fstest.MapFile{Data: text.Bytes()}
		if bytes.HasPrefix(file.Data, []byte("#!")) {
			file.Mode = 0o777
		}
		files[strings.ReplaceAll(name, "NAME", p.Name)] = file
	}
	return files, nil
}

// FirstSteps returns the commands that try the project, run in its folder.
func (p *Project) FirstSteps() []string {
	const test = "runner connector test exec:./"
	return map[string][]string{"go": {"go build", test + p.Name}, "python": {test + p.Name + ".py"}, "http": {"./test.sh"}}[p.Template]
}
