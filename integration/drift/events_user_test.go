package drift

import (
	"os"
	"slices"
)

// destinationEvents are what happens to the destination, and to the runner's own store.
var destinationEvents = []event{
	{"back-up-destination", 0, always, func(w *world) {
		remembered, putBack := w.first.model.last, w.first.to.backUp()
		w.restores["destination"] = func() {
			w.log("the destination is restored")
			putBack()
			w.first.model.last = remembered
		}
	}},
	{"restore-destination", 3, always, func(w *world) { w.restore("destination") }},
	{"drop-copy", 1, always, func(w *world) {
		w.log("%s is dropped from the destination", w.first.table)
		w.first.to.drop(w.first.table)
		w.first.model.last = memory{}
	}},
	{"lose-store", 2, always, func(w *world) {
		w.log("rm -r .lighter")
		must(os.RemoveAll(w.path(".lighter")))
	}},
}

// editEvents are edits of lighter.yaml.
var editEvents = []event{
	{"edit-where", 3, fromSQL, func(w *world) {
		w.first.unwanted = another(w, w.first.unwanted, "", "draft", "done")
		w.log("where leaves out the status %q", w.first.unwanted)
	}},
	{"edit-email", 3, always, func(w *world) {
		w.first.email, w.first.emailSince = another(w, w.first.email, plain, leftOut, hashed, renamed), w.next()
		w.log("the column email is %s", w.first.email)
	}},
	// The second connection of a chain needs a table with one row for each key.
	{"edit-mode", 2, not(all(with("chain"), intoSQL)), func(w *world) {
		w.first.mode = another(w, w.first.mode, where(modes, w.allows)...)
		w.log("mode: %s", w.first.mode)
	}},
	{"edit-cursor", 1, fromSQLCursor, func(w *world) {
		other, isThere := findColumn(w.table.columns, another(w, w.first.cursor, serialColumn, timeColumn))
		if isThere && other.kind != text {
			w.first.cursor = other.id
			w.log("cursor: %s", other.name)
		}
	}},
	{"edit-key", 1, all(fromTable, not(fromLog), not(with("keyless"))), func(w *world) {
		if other, isThere := findColumn(w.table.columns, another(w, w.first.key, serialColumn, codeColumn)); isThere {
			w.first.key = other.id
			w.log("key: %s", other.name)
		}
	}},
	{"edit-detect-deletes", 1, all(not(fromLog), intoSQL, not(with("soft"))), func(w *world) {
		w.first.detectDeletes = !w.first.detectDeletes
		w.log("detect_deletes: %t", w.first.detectDeletes)
	}},
	{"edit-name", 1, always, func(w *world) { w.first.renameTable() }},
}

func another[T comparable](w *world, present T, choices ...T) T {
	return oneOf(w.random, slices.DeleteFunc(choices, func(choice T) bool { return choice == present }))
}
