package drift

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// folderEvents are what happens to a folder of exports.
var folderEvents = []event{
	{"add-file", 8, fromFolder, func(w *world) { w.folder.add(w.folder.newRows(1 + w.random.IntN(3))) }},
	{"add-file-with-updates", 8, fromFolder, func(w *world) {
		w.folder.add(append(w.folder.newRows(1), oneOf(w.random, w.folder.pick().rows).revised(w.next())))
	}},
	{"grow-file", 6, fromFolder, withFile(func(f *folder, file *file) { f.save(file, slices.Concat(file.rows, f.newRows(2))) })},
	{"edit-file", 4, fromFolder, withFile(func(f *folder, file *file) {
		rows := slices.Clone(file.rows)
		i := f.w.random.IntN(len(rows))
		rows[i] = rows[i].revised(f.w.next())
		f.save(file, rows)
	})},
	{"shorten-file", 2, fromFolder, withFile(func(f *folder, file *file) {
		if len(file.rows) > 1 {
			i := f.w.random.IntN(len(file.rows))
			f.save(file, slices.Delete(slices.Clone(file.rows), i, i+1))
		}
	})},
	{"replace-file", 3, fromFolder, withFile(func(f *folder, file *file) {
		must(os.Remove(f.path(file.name)))
		file.columns = f.columns
		f.save(file, f.newRows(3))
	})},
	{"replace-file-with-overlap", 2, fromFolder, withFile(func(f *folder, file *file) {
		rows := append(f.newRows(3), oneOf(f.w.random, file.rows))
		file.columns = slices.Clone(file.columns)
		slices.Reverse(file.columns)
		f.save(file, rows)
	})},
	{"save-file-again", 2, fromFolder, withFile(func(f *folder, file *file) { f.save(file, file.rows) })},
	{"move-file", 4, fromFolder, withFile(func(f *folder, file *file) {
		name := filepath.Join(another(f.w, filepath.Dir(file.name), ".", "done", "archive"), filepath.Base(file.name))
		f.move(f.path(file.name), f.path(name))
		file.name = name
	})},
	{"compress-file", 4, fromFolder, withFile((*folder).compressFile)},
	{"remove-file", 2, fromFolder, withFile(func(f *folder, gone *file) {
		if len(f.present()) > 1 {
			f.w.log("%s is removed", gone.name)
			must(os.Remove(f.path(gone.name)))
			f.files = where(f.files, func(other *file) bool { return other != gone })
		}
	})},
	{"take-file-away", 0, fromFolder, withFile(func(f *folder, file *file) {
		if len(f.present()) > 1 {
			f.move(f.path(file.name), f.awayPath(file))
			file.isAway = true
		}
	})},
	{"return-file", 4, fromFolder, func(w *world) {
		for _, file := range where(w.folder.files, func(f *file) bool { return f.isAway }) {
			w.folder.move(w.folder.awayPath(file), w.folder.path(file.name))
			file.isAway = false
		}
	}},
	{"run-in-mid-line", 3, fromFolder, withFile((*folder).runInMidLine)},

	{"export-new-column", 2, fromFolder, func(w *world) {
		name := fmt.Sprint("extra", w.next())
		added := column{id: name, name: name, kind: oneOf(w.random, []kind{integer, decimal, text})}
		w.folder.columns = slices.Concat(w.folder.columns, []column{added})
		w.folder.add(w.folder.newRows(2))
	}},
	{"export-fewer-columns", 1, fromFolder, func(w *world) {
		w.folder.columns = where(w.folder.columns, func(c column) bool { return !isOrdinary(c) })
		w.folder.add(w.folder.newRows(2))
	}},
	{"export-text-for-number", 1, fromFolder, func(w *world) {
		w.folder.add([]row{w.folder.newRows(1)[0].with(amountColumn, cell{text: "unknown"})})
	}},
}

func withFile(change func(*folder, *file)) func(*world) {
	return func(w *world) { change(w.folder, w.folder.pick()) }
}

func (f *folder) awayPath(away *file) string { return f.w.path(filepath.Join("away", away.name)) }

func (f *folder) move(from, to string) {
	f.w.log("mv %s %s", strings.TrimPrefix(from, f.w.dir+"/"), strings.TrimPrefix(to, f.w.dir+"/"))
	must(os.MkdirAll(filepath.Dir(to), 0o755))
	must(os.Rename(from, to))
}

// compressFile keeps the file's time, as gzip does.
func (f *folder) compressFile(file *file) {
	if strings.HasSuffix(file.name, ".gz") {
		return
	}
	info, err := os.Stat(f.path(file.name))
	must(err)
	must(os.Remove(f.path(file.name)))
	file.name += ".gz"
	f.writeText(file.name, file.text(), info.ModTime())
}

// runInMidLine runs while the last characters of a line have not been written yet.
func (f *folder) runInMidLine(file *file) {
	if strings.HasSuffix(file.name, ".gz") || !isIncremental(f.w.first.mode) {
		return
	}
	finished := slices.Concat(file.rows, f.newRows(1))
	f.save(file, finished)
	text := file.text()
	f.writeText(file.name, text[:len(text)-2], time.Now())
	file.rows = file.rows[:len(file.rows)-1]
	f.w.sync("run", f.w.first.name)
	f.save(file, finished)
}
