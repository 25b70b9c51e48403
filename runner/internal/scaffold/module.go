package scaffold

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/lighterdata/lighter"
)

const (
	lighterModule = "github.com/lighterdata/lighter"
	// sdkDir is where a Go project keeps its copy of the SDK.
	sdkDir = "third_party/lighter"
)

// sdkModules are all that the SDK's packages need. A test compares them with what Go finds.
var sdkModules = []string{
	"github.com/agnivade/levenshtein",
	"github.com/go-faster/errors",
	"github.com/go-faster/jx", "github.com/go-json-experiment/json",
	"github.com/santhosh-tekuri/jsonschema/v5",
	"github.com/segmentio/asm",
	"github.com/stretchr/testify",
	"go.yaml.in/yaml/v3",
	"golang.org/x/net",
	"golang.org/x/oauth2",
	"golang.org/x/sys",
	"golang.org/x/text",
}

// addModule adds go.mod, go.sum and the SDK, with the versions that the runner was built with.
func addModule(files fstest.MapFS, name string) error {
	err := fs.WalkDir(lighter.Sources, ".", func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasSuffix(file, "_test.go") || strings.Contains(file, "/testdata/") {
			return err
		}
		data, err := lighter.Sources.ReadFile(file)
		files[path.Join(sdkDir, file)] = &fstest.MapFile{Data: data}
		return err
	})
	if err != nil {
		return err
	}
	mod, sum := files[sdkDir+"/go.mod"], files[sdkDir+"/go.sum"]
	var goLine, required, sums string
	for _, line := range slices.Sorted(strings.Lines(string(mod.Data))) {
		switch words := strings.Fields(line); {
		case len(words) < 2:
		case words[0] == "go":
			goLine = line
		case slices.Contains(sdkModules, words[0]):
			required += fmt.Sprintf("\t%s %s\n", words[0], words[1])
		}
	}
	for line := range strings.Lines(string(sum.Data)) {
		if words := strings.Fields(line); len(words) == 3 && strings.Contains(required, "\t"+words[0]+" "+strings.TrimSuffix(words[1], "/go.mod")+"\n") {
			sums += line
		}
	}
	delete(files, sdkDir+"/go.sum")
	mod.Data = fmt.Appendf(nil, "module %s\n\n%s\nrequire (\n%s)\n", lighterModule, goLine, required)
	files["go.sum"] = &fstest.MapFile{Data: []byte(sums)}
	files["go.mod"] = &fstest.MapFile{Data: fmt.Appendf(nil,
		"module example.com/%[1]s\n\n%[2]s\nrequire %[3]s v0.0.0\n\nrequire (\n%[4]s)\n\n// The SDK is not published, so the project holds a copy.\nreplace %[3]s => ./%[5]s\n",
		name, goLine, lighterModule, required, sdkDir)}
	return nil
}
