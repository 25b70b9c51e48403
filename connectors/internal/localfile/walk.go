package localfile

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
)

// An Entry is a folder, or a link to a file, that is reached from a root.
type Entry struct {
	Name
	// Route leads to it from the root, with slashes. It is empty for the root itself.
	Route string
	// Linked says that Path need not lie within that of the entry above. The root is linked.
	Linked bool
}

// Walk visits root and each link and, if deep, each folder below it. It follows
// links as a listing does, and passes over what it may not read.
func Walk(root Name, deep bool, visit func(Entry)) {
	walk(Entry{Name: root, Linked: true}, deep, nil, visit)
}

func walk(at Entry, deep bool, above []string, visit func(Entry)) {
	if slices.Contains(above, at.Path) {
		return
	}
	visit(at)
	if !deep && at.Route != "" {
		return
	}
	entries, _ := os.ReadDir(at.Path) // a file has none
	for _, entry := range entries {
		linked := entry.Type()&fs.ModeSymlink != 0
		if !linked && (!deep || !entry.IsDir()) {
			continue
		}
		if name, err := Identify(filepath.Join(at.Path, entry.Name())); err == nil {
			walk(Entry{Name: name, Route: path.Join(at.Route, entry.Name()), Linked: linked}, deep, append(above, at.Path), visit)
		}
	}
}
