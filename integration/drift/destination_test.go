package drift

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/internal/testenv"
)

// A destination is a system that a connection writes. The test reads it without the runner's help.
type destination interface {
	endpoint() endpoint
	// read returns nothing if there is no such table.
	read(table string) []record
	drop(table string)
	// backUp copies all of it, with Lighter's own records.
	backUp() (restore func())
}

type sqlDestination struct {
	db     *database
	config endpoint
	// tables is a query for their names.
	tables string
	copy   func() (restore func())
}

func newSQLDestination(w *world, db *database, system, key, address, tables string) *sqlDestination {
	config := endpoint{Use: "builtin:destination-" + system, Config: map[string]any{key: address}}
	if w.has("soft") {
		config.Config["deletes"] = "soft"
	}
	return &sqlDestination{db: db, config: config, tables: tables}
}

func (d *sqlDestination) endpoint() endpoint { return d.config }
func (d *sqlDestination) drop(table string)  { d.db.exec("DROP TABLE IF EXISTS " + table) }
func (d *sqlDestination) backUp() func()     { return d.copy() }

// damage deletes one version and changes another, as a careless statement would.
func (d *sqlDestination) damage(w *world, table string) {
	records := live(d.read(table))
	if len(records) == 0 {
		return
	}
	statements := fmt.Sprintf("DELETE FROM %s WHERE version = %d; UPDATE %[1]s SET status = 'damaged' WHERE version = %[3]d",
		table, oneOf(w.random, records).version(), oneOf(w.random, records).version())
	w.log("in the destination: %s", statements)
	d.db.exec(statements)
}

func (d *sqlDestination) read(table string) []record {
	if !slices.Contains(d.db.names(d.tables), table) {
		return nil
	}
	return d.db.query("SELECT * FROM " + table)
}

func newPostgresDestination(w *world, _ string) destination {
	url := w.rig.destPostgres.URL
	db := openPostgres(w, url)
	db.exec(emptyPostgres)
	d := newSQLDestination(w, db, "postgres", "url", url, "SELECT tablename AS name FROM pg_tables WHERE schemaname = 'public'")
	d.config.Config["schema"] = "public"
	runTool := func(name string, args ...string) {
		program := testenv.Program(w.rig.t, name, "/usr/lib/postgresql/*/bin")
		printed, err := exec.Command(program, append(args, "--dbname", url)...).CombinedOutput()
		if err != nil {
			fail(harnessError, "%s: %v: %s", name, err, printed)
		}
	}
	d.copy = func() func() {
		dump := w.path(fmt.Sprint("backup", w.next()))
		runTool("pg_dump", "--format=custom", "--file", dump)
		return func() {
			db.exec(emptyPostgres)
			runTool("pg_restore", "--schema=public", dump)
		}
	}
	return d
}

func newMySQLDestination(w *world, flavor string) destination {
	server, name := w.rig.mysql[testenv.Flavor(flavor)], w.rig.name+"_dest"
	const tables = "SELECT table_name AS name FROM information_schema.tables WHERE table_schema = database()"
	db := openEmptyMySQL(w, server, name)
	d := newSQLDestination(w, db, "mysql", "url", server.URL(name), tables)
	copyTables := func(from, to *database, fromName string) {
		for _, table := range from.names(tables) {
			to.exec(fmt.Sprintf("CREATE TABLE %[2]s LIKE %[1]s.%[2]s; INSERT INTO %[2]s SELECT * FROM %[1]s.%[2]s", fromName, table))
		}
	}
	d.copy = func() func() {
		backupName := w.rig.name + "_backup"
		backup := openEmptyMySQL(w, server, backupName)
		copyTables(db, backup, name)
		return func() {
			for _, table := range db.names(tables) {
				d.drop(table)
			}
			copyTables(backup, db, backupName)
		}
	}
	return d
}

func newSQLiteDestination(w *world, name string) destination {
	path := w.path(name + ".db")
	db := openSQLite(w, path)
	d := newSQLDestination(w, db, "sqlite", "path", path, "SELECT name FROM sqlite_schema WHERE type = 'table'")
	d.copy = func() func() { return backUpSQLite(w, db, path) }
	return d
}

type fileDestination struct {
	w           *world
	dir, format string
}

func newFileDestination(w *world, format string) destination {
	d := &fileDestination{w: w, dir: w.path("lake"), format: format}
	must(os.Mkdir(d.dir, 0o755))
	return d
}

func (d *fileDestination) endpoint() endpoint {
	return endpoint{Use: "builtin:destination-file", Config: map[string]any{"path": d.dir, "format": d.format}}
}

func (d *fileDestination) parts(table string) []string {
	parts, err := filepath.Glob(filepath.Join(d.dir, table+".*"))
	must(err)
	return parts
}

func (d *fileDestination) read(table string) []record {
	var records []record
	for _, part := range d.parts(table) {
		content, err := os.ReadFile(part)
		must(err)
		if d.format == "csv" {
			records = append(records, parseCSV(content)...)
		} else {
			records = append(records, parseJSONLines(content)...)
		}
	}
	return records
}

func (d *fileDestination) drop(table string) {
	for _, part := range d.parts(table) {
		must(os.Remove(part))
	}
}

func (d *fileDestination) backUp() func() {
	backup := d.w.path(fmt.Sprint("backup", d.w.next()))
	must(os.CopyFS(backup, os.DirFS(d.dir)))
	return func() {
		must(os.RemoveAll(d.dir))
		must(os.CopyFS(d.dir, os.DirFS(backup)))
	}
}

func parseCSV(content []byte) []record {
	lines, err := csv.NewReader(bytes.NewReader(content)).ReadAll()
	must(err)
	var records []record
	for _, fields := range lines[min(1, len(lines)):] {
		r := record{}
		for i, name := range lines[0] {
			r[name] = fields[i]
		}
		records = append(records, r)
	}
	return records
}

func parseJSONLines(content []byte) []record {
	var records []record
	for line := range bytes.Lines(content) {
		var object map[string]json.RawMessage
		must(json.Unmarshal(line, &object))
		r := record{}
		for name, value := range object {
			if string(value) != "null" {
				r[name] = strings.Trim(string(value), `"`)
			}
		}
		records = append(records, r)
	}
	return records
}
