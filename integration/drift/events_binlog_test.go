package drift

// binlogEvents are those that only a reader of MySQL's binary log can tell from others.
var binlogEvents = []event{
	{"rotate-log", 2, fromBinlog, func(w *world) { w.table.write("FLUSH BINARY LOGS") }},
	{"update-with-minimal-image", 2, fromBinlog, func(w *world) {
		t := w.table
		old, isThere := t.pick()
		if !isThere {
			return
		}
		updated := old.revised(w.next())
		t.write("SET binlog_row_image = MINIMAL; " + t.updateSQL(old, updated) + "; SET binlog_row_image = FULL")
		t.forget(old)
		t.rows = append(t.rows, updated)
	}},
}
