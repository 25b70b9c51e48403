package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// A clinic is a server whose connection hashes people's email and leaves out their ssn.
type clinic struct{ *server }

const (
	peopleTable = `CREATE TABLE people (id int, name text, email text, ssn text); INSERT INTO people VALUES (1, 'Ada', 'secret-a', 'secret-b')`
	// peopleOptions are as the API gives them.
	peopleOptions = `"people":{"mode":"overwrite","as":"patients","select":["-ssn"],"hash":["email"]}`
)

func newClinic(t *testing.T) *clinic {
	c := &clinic{newWorkspace(t, "LIGHTER_SECRET_KEY=a key to hash columns with").serve()}
	c.write("data/clinic.db", "")
	c.alter(peopleTable + `; CREATE TABLE rooms (number int)`)
	c.add("from", "source-sqlite", `{"path":"clinic.db"}`).is(201)
	c.add("to", "destination-sqlite", `{"path":"copy.db"}`).is(201)
	c.api("POST /connections", `{"name":"clinic","source":"from","dest":"to","streams":{%s,"rooms":{}}}`, peopleOptions).is(201)
	return c
}

func (c *clinic) alter(sql string) { c.sqlite("data/clinic.db", sql) }

func (c *clinic) settings() reply { return c.api("GET /connections/clinic", "") }

func (c *clinic) revision() string {
	var read struct{ Revision string }
	c.settings().decode(&read)
	return read.Revision
}

// put replaces the settings. An empty revision is none.
func (c *clinic) put(revision, streams string) reply {
	c.t.Helper()
	return c.api("PUT /connections/clinic", `{"source":"from","dest":"to","revision":%q,"streams":{%s}}`, revision, streams)
}

// staysProtected runs the connection, and looks at what arrived.
func (c *clinic) staysProtected() {
	c.t.Helper()
	c.sync("clinic", "").is(200, succeeded)
	assert.Equal(c.t, []string{"64"}, c.sqlite("data/copy.db", "SELECT length(email) FROM patients"))
	assert.Empty(c.t, secretValue.FindAllString(c.read("data/copy.db"), -1))
}

func (u *user) openSettings(texts ...string) {
	u.T.Helper()
	u.Open(u.url+"/connections/clinic/settings", append(texts, "Save changes")...)
}

func (u *user) openColumns(stream string) {
	u.Eval(`document.querySelector(".stream[data-name='" + %s + "'] [data-columns]").click()`, stream)
	u.Sees("Name in the destination")
}

func (u *user) toggleHash(column string) {
	u.Eval(`document.querySelector("[aria-label='Hash " + %s + "']").click()`, column)
}

func (u *user) saveSettings() {
	u.T.Helper()
	u.Press("Save changes")
	u.Sees("The settings were saved.")
}

func TestRule14AStreamThatIsTickedAgainHasItsOptions(t *testing.T) {
	t.Parallel()
	c := newClinic(t)
	u := signIn(t, c.url, c.token)
	u.openSettings()
	u.Press("people")
	u.saveSettings()
	c.settings().is(200, `"streams":{"rooms":{}}`)
	u.openSettings("3 of 4 columns")
	u.saveSettings()

	c.stop()
	c.server = c.serve()
	u.url = c.url
	u.openSettings("3 of 4 columns")
	u.Press("people")
	u.saveSettings()
	c.settings().is(200, peopleOptions)
	c.staysProtected()

	// A hash that is added as the stream is unticked is kept, and one can be ended as it is ticked.
	u.openSettings()
	u.openColumns("people")
	u.toggleHash("name")
	u.Press("people")
	u.saveSettings()
	u.openSettings()
	u.Press("people")
	u.openColumns("people")
	u.toggleHash("email")
	u.saveSettings()
	c.settings().is(200, `"select":["-ssn"],"hash":["name"]`)
}

func TestModeHistoryIsKeptWhenSettingsAreSaved(t *testing.T) {
	t.Parallel()
	c := newClinic(t)
	const rooms = `"rooms":{"mode":"history","key":["number"]}`
	c.put(c.revision(), peopleOptions+","+rooms).is(200)
	u := signIn(t, c.url, c.token)
	u.openSettings()
	u.saveSettings()
	c.settings().is(200, rooms)
	c.staysProtected()
}

func TestRule14AStaleTabCannotRemoveAHash(t *testing.T) {
	t.Parallel()
	c := newClinic(t)
	first, second := signIn(t, c.url, c.token), signIn(t, c.url, c.token)
	second.openSettings()
	second.openColumns("people")

	first.openSettings()
	first.openColumns("people")
	first.toggleHash("name")
	first.saveSettings()

	second.Choose("#schedule", "Every 24 hours")
	second.Press("Save changes")
	second.Sees("was changed in another tab or by someone else, so nothing was saved", "Reload its settings")
	second.look("conflict")
	assert.NotContains(t, c.settings().is(200, `"hash":["name","email"]`).body, "schedule")

	second.openSettings()
	second.openColumns("people")
	second.Choose("#schedule", "Every 24 hours")
	second.saveSettings()
	c.settings().is(200, `"hash":["name","email"]`, `"schedule"`)
}

func TestRule14TheRulesOfWhatIsMissingOutlastASave(t *testing.T) {
	t.Parallel()
	c := newClinic(t)
	u := signIn(t, c.url, c.token)

	c.alter(`ALTER TABLE people DROP email; ALTER TABLE people DROP ssn`)
	u.openSettings("2 columns missing")
	u.openColumns("people")
	u.Sees("Its rule is kept")
	u.look("missing-columns")
	u.Press("rooms")
	u.saveSettings()
	c.settings().is(200, `"streams":{`+peopleOptions+`}`)

	c.alter(`DROP TABLE people`)
	u.openSettings("The source does not have it now")
	u.openColumns("people")
	u.look("missing-table")
	u.Press("rooms")
	u.saveSettings()
	c.settings().is(200, peopleOptions, `"rooms"`)

	// The table comes back while the page is open, and then goes while it is.
	u.openSettings("The source does not have it now")
	u.openColumns("people")
	c.alter(peopleTable)
	u.saveSettings()
	u.openSettings("3 of 4 columns")
	assert.NotContains(t, u.text(), "missing")
	u.openColumns("people")
	c.alter(`DROP TABLE people`)
	u.saveSettings()
	c.settings().is(200, peopleOptions)

	c.alter(peopleTable)
	c.staysProtected()

	// The rule of a column that is gone for good ends when the user ends it.
	c.alter(`ALTER TABLE people DROP ssn`)
	u.openSettings("1 column missing")
	u.openColumns("people")
	u.Press("ssn")
	u.saveSettings()
	assert.NotContains(t, c.settings().body, "ssn")
	c.staysProtected()
}

func TestRule14InTheAPI(t *testing.T) {
	t.Parallel()
	c := newClinic(t)
	stale := c.revision()
	c.api("GET /export", "").is(200, "LIGHTER_SECRET_KEY, the key of hashed columns")

	c.put("", `"rooms":{}`).is(200, `"streams":{"rooms":{}}`)
	c.api("PUT /connections/clinic", `{"source":"from","dest":"to"}`).is(422, "stream people would be synced with the columns")
	c.put("", `"people":{}`).is(200, peopleOptions)
	c.staysProtected()

	c.put(stale, `"people":{}`).is(409, "was changed in another tab or by someone else")
	c.put("", `"people":{"select":["-ssn"]}`).is(409, `no longer hash or leave out column \"email\"`, "revision")
	c.put("", `"people":{"hash":["email"]}`).is(409, `column \"ssn\"`)
	c.settings().is(200, peopleOptions)

	c.alter(`ALTER TABLE people DROP email`)
	c.put("", peopleOptions+`,"rooms":{}`).is(200, peopleOptions)
	c.put(c.revision(), `"people":{"hash":["email","mial"]}`).is(422, "mial")
	c.alter(`DROP TABLE people`)
	c.put("", peopleOptions).is(200, peopleOptions)
	c.put("", `"persons":{}`).is(422, "not the exact name")
	c.alter(peopleTable)
	c.staysProtected()

	c.put(c.revision(), `"people":{}`).is(200, `"streams":{"people":{}}`)
}
