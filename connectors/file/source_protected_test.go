package file_test

import (
	"crypto/md5"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lighterdata/lighter/connectors/internal/seen/seentest"
	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

func (f *follower) appended() protocol.ConfiguredStream {
	return sdktest.Configure(f.stream, protocol.Incremental, protocol.Append)
}

// try reads the stream as configured, and keeps the last state that it sends.
func (f *follower) try(c protocol.ConfiguredStream) ([]string, error) {
	f.out = f.Read(sdktest.Catalog(c), f.states...)
	f.states = append(f.states, f.out.States()...)
	return f.out.Records(c.Stream.Name), f.out.Err()
}

func (f *follower) read(c protocol.ConfiguredStream) []string {
	f.T.Helper()
	records, err := f.try(c)
	require.NoError(f.T, err)
	return records
}

func (f *follower) saved() string { return string(f.states[len(f.states)-1].Stream.State) }

func (f *follower) hashOf(name string) string {
	var saved struct {
		Files map[string]struct{ Hash string }
	}
	require.NoError(f.T, json.Unmarshal([]byte(f.saved()), &saved))
	require.NotEmpty(f.T, saved.Files[name].Hash)
	return saved.Files[name].Hash
}

// peopleFiles gives, by the file's name, its content for some dates of birth.
var peopleFiles = map[string]func(dobs ...string) string{
	"a.csv": func(dobs ...string) string { return "id,dob\n1," + strings.Join(dobs, "\n1,") + "\n" },
	"a.jsonl": func(dobs ...string) string {
		return `{"id":1,"dob":"` + strings.Join(dobs, "\"}\n"+`{"id":1,"dob":"`) + "\"}\n"
	},
}

func TestG8AFilesHashSaysNothingOfAColumnThatIsLeftOut(t *testing.T) {
	for name, content := range peopleFiles {
		var hashes []string
		for _, dob := range []string{"1980-01-01", "1990-02-02"} {
			f := local(t).put(name, content(dob))
			run := follow(f.source(""))
			run.next()
			denied := seentest.Deny(run.appended(), "dob")
			assert.Empty(t, run.read(denied), "the run that upgrades")
			hashes = append(hashes, run.hashOf(name))
			f.put(name, content(dob, "2000-03-03"))
			assert.Len(t, run.read(denied), 1, "grown")
		}
		assert.Equal(t, hashes[0], hashes[1], name)
	}
}

func TestI14AFileThatIsAwayWhileAColumnIsHiddenIsNotRepeated(t *testing.T) {
	content := peopleFiles["a.csv"]
	f := local(t).put("in/a.csv", content("1980-01-01")).put("in/b.csv", "id,dob\n2,1990-02-02\n")
	run := follow(f.source("in"))
	run.next()
	revealing := run.hashOf("a.csv")
	denied := seentest.Deny(run.appended(), "dob")
	f.move("in/a.csv", "away/a.csv")
	for range 2 {
		assert.Empty(t, run.read(denied))
		assert.NotContains(t, run.saved(), revealing)
	}
	f.move("away/a.csv", "in/a.csv")
	records, err := run.try(denied)
	assert.ErrorContains(t, err, "cannot be compared")
	assert.Empty(t, records)
}

func TestI14AFileThatGrewWhileAwayAndUnhashedStopsAnAppend(t *testing.T) {
	f := local(t).put("in/day1.csv", "id,dob\n1,1980-01-01\n").put("in/day2.csv", "id,dob\n2,1990-02-02\n")
	run := follow(f.source("in"))
	run.next()
	denied := seentest.Deny(run.appended(), "dob")
	f.move("in/day1.csv", "away/day1.csv")
	assert.Empty(t, run.read(denied))
	f.put("in/day3.csv", "id,dob\n3,1990-02-02\n")
	assert.Len(t, run.read(denied), 1, "another file is no concern")

	f.grow("away/day1.csv", "4,2000-03-03\n")
	f.move("away/day1.csv", "in/day1.csv")
	records, err := run.try(denied)
	assert.ErrorContains(t, err, "may have the 1 row that was appended from day1.csv")
	assert.Empty(t, records)
}

func TestG8AFilesHashOfAHashedColumnNeedsTheKey(t *testing.T) {
	for name, content := range peopleFiles {
		hashes := map[string]bool{}
		for seed := range byte(2) {
			f := local(t).put(name, content("1980-01-01"))
			run := follow(f.source(""))
			run.next()
			hashes[run.hashOf(name)] = true
			hashed := seentest.Hash(run.appended(), "dob", seed)
			f.put(name, content("1980-01-01", "1990-02-02"))
			assert.Len(t, run.read(hashed), 1, "grown, on the run that upgrades")

			f.put(name, content("1980-01-01"))
			run.Harness = f.source("", settings{"on_edit": "append"})
			assert.Len(t, run.read(hashed), 1, "shortened")
			hashes[run.hashOf(name)] = true
			f.put(name, content("2000-03-03", "2000-03-03"))
			assert.Len(t, run.read(hashed), 2, "edited in the hashed column")
		}
		assert.Len(t, hashes, 3, "the unkeyed hash of %s, and one for each key", name)
	}
}

func TestG8AStateHasNoETagOfAFileWithAHiddenColumn(t *testing.T) {
	eachStore(t, func(t *testing.T, f *folder) {
		content := peopleFiles["a.csv"]
		run := follow(f.put("a.csv", content("1980-01-01")).source(""))
		run.next()
		denied := seentest.Deny(run.appended(), "dob")
		for range 2 {
			assert.Empty(t, run.read(denied))
			assert.NotContains(t, run.saved(), fmt.Sprintf("%x", md5.Sum([]byte(content("1980-01-01")))))
		}
		f.put("a.csv", "id,dob\n2,1980-01-01\n")
		assert.Len(t, run.read(denied), 1, "written again at once, with the same size")
	})
}

func TestAStateWithKeyedHashesOpens(t *testing.T) {
	run := follow(local(t).put("a.csv", peopleFiles["a.csv"]("1980-01-01", "1990-02-02")).source(""))
	saved, err := os.ReadFile("testdata/state-v2.json")
	require.NoError(t, err)
	run.states = []*protocol.State{protocol.NewStreamState(run.stream.ID(), saved)}
	assert.Equal(t, []string{`{"id":1,"dob":"1990-02-02"}`}, run.read(seentest.Hash(run.appended(), "dob", 1)))
}

func TestG7TheCatalogSaysWhichColumnRepeatsAnother(t *testing.T) {
	f := local(t).put("a.csv", "Email,address,address_2,Email,,Email\n1,2,3,4,5,6\n")
	want := map[string]protocol.ColumnNote{"Email_2": {Repeats: "Email"}, "Email_3": {Repeats: "Email"}}
	run := follow(f.source(""))
	assert.Equal(t, want, protocol.ColumnNotes(run.stream.JSONSchema))

	run.next()
	state, err := json.Marshal(run.states)
	require.NoError(t, err)
	out, _ := run.Request(protocol.Request{Command: protocol.CommandDiscover, State: state})
	assert.Equal(t, want, protocol.ColumnNotes(out.Messages[0].Catalog.Streams[0].JSONSchema), "from the state")
}

// protecting returns the stream of a folder as it is now, with names that are protected.
func (f *follower) protecting(names ...string) protocol.ConfiguredStream {
	c := f.appended()
	c.Lighter = &protocol.StreamOptions{Protection: protocol.Protection{Names: names}}
	return c
}

func csvOf(header string) string {
	return header + "\n" + strings.Repeat("1,", strings.Count(header, ",")) + "1\n"
}

func TestG7AFileThatMayHaveRenamedAProtectedColumnStopsTheStream(t *testing.T) {
	for name, tt := range map[string]struct {
		headers []string
		suspect string
	}{
		"renamed":                   {[]string{"id,Email,SSN", "id,mail,SSN"}, "mail"},
		"after an added column":     {[]string{"id,Email", "id,Email,SSN", "id,mail,SSN"}, "mail"},
		"dropped, and then renamed": {[]string{"id,Email,SSN", "id,SSN", "id,mail,SSN"}, "mail"},
		"another case":              {[]string{"id,Email,SSN", "ID,email,ssn,city"}, ""},
		"added":                     {[]string{"id,Email,SSN", "id,Email,SSN,city"}, ""},
		"added, and then dropped":   {[]string{"id,Email,SSN", "id,Email,SSN,city", "id,city"}, ""},
		"the protected one added":   {[]string{"id", "id,Email", "id,Email,SSN"}, ""},
		"renamed to what is hidden": {[]string{"id,Email", "id,SSN", "id,SSN,city"}, ""},
	} {
		for _, oneRun := range []bool{true, false} {
			f := local(t)
			run := &follower{Harness: f.source("")}
			for i, header := range tt.headers {
				f.put(fmt.Sprint(i, ".csv"), csvOf(header))
				run.stream = run.Discover()[0]
				if !oneRun && i < len(tt.headers)-1 {
					run.read(run.protecting("Email", "SSN"))
				}
			}
			records, err := run.try(run.protecting("Email", "SSN"))
			if tt.suspect == "" {
				assert.NoError(t, err, name)
				continue
			}
			assert.ErrorContains(t, err, "no protected column Email but has the unknown column "+tt.suspect, name)
			assert.Empty(t, records, name)
			assert.Empty(t, run.out.States(), name)
		}
	}
}

func TestG7AFileThatComesAfterTheCatalogWasMadeIsCheckedToo(t *testing.T) {
	f := local(t).put("a.csv", csvOf("id,Email,Email_2"))
	run := follow(f.source(""))
	stream := run.protecting("Email")
	for header, want := range map[string]string{"id,mail": "unknown column mail", "id,Email,Email": "repeats the protected column"} {
		f.put("b.csv", csvOf(header))
		records, err := run.try(stream)
		assert.ErrorContains(t, err, want)
		assert.Empty(t, records)
	}
}

func TestG7ARenameIsFoundAfterAnUpgradeWithTheEarlierFilesGone(t *testing.T) {
	f := local(t).put("a.csv", csvOf("id,Email"))
	run := follow(f.source(""))
	run.next()
	f.put("b.csv", csvOf("id,mail")).remove("a.csv")
	_, err := run.try(run.protecting("Email"))
	assert.ErrorContains(t, err, "unknown column mail")
	assert.Len(t, run.read(run.protecting("Email", "mail")), 1)
}

func TestG7AFieldThatIsRenamedWithinAJSONFile(t *testing.T) {
	const before, after = `{"id":1,"Email":"a"}` + "\n", `{"id":2,"mail":"b"}` + "\n"
	f := local(t).put("a.jsonl", before)
	run := follow(f.source(""))
	run.read(run.protecting("Email"))
	f.put("a.jsonl", before+after)
	_, err := run.try(run.protecting("Email"))
	assert.ErrorContains(t, err, "unknown column mail")
	assert.Len(t, run.read(run.protecting("Email", "mail")), 1)
	f.put("b.jsonl", `{"id":3,"mail":"c","city":"d"}`)
	assert.Len(t, run.read(run.protecting("Email", "mail")), 1, "an added field")

	optional := follow(local(t).put("a.jsonl", before+after+before).source(""))
	assert.Len(t, optional.read(optional.protecting("Email")), 3, "a field that comes back was not renamed")
}

func TestG7TheRefusalQuotesNoRowThatWasTakenForAHeader(t *testing.T) {
	run := follow(local(t).put("a.csv", "name,Email\nAda,ada@a.test\n").put("b.csv", "Bo,bo@b.test\nCy,cy@c.test\n").source("", settings{"header": true}))
	_, err := run.try(run.protecting("Email"))
	require.ErrorContains(t, err, "b.csv lacks the protected column Email")
	assert.NotContains(t, explain(t, err), "bo@b.test")
}

// Whatever is added and whenever runs fall, the first file with a renamed column stops the stream, and no other.
func TestG7OnlyARenameStopsTheStreamProperty(t *testing.T) {
	testenv.Check(t, func(rt *rapid.T) {
		f := local(t)
		run := &follower{Harness: f.source("")}
		header, protected := []string{"id", "Email"}, []string{"Email"}
		f.put("first.csv", csvOf("id,Email"))
		run.stream = run.Discover()[0]
		for i := range rapid.IntRange(1, 4).Draw(rt, "files") {
			name, renamed := fmt.Sprint("c", i), rapid.Bool().Draw(rt, "renamed")
			if renamed {
				header[1] = name
			} else {
				header = append(header, name)
			}
			order := rapid.Permutation(slices.Clone(header)).Draw(rt, "order")
			f.put(fmt.Sprint(rapid.SampledFrom([]string{"a", "z"}).Draw(rt, "name"), i, ".csv"), csvOf(strings.Join(order, ",")))
			if renamed {
				records, err := run.try(run.protecting(protected...))
				require.ErrorContains(rt, err, "unknown column "+name)
				require.Empty(rt, records)
				protected = append(protected, name)
			}
			if rapid.Bool().Draw(rt, "a run") || !renamed {
				_, err := run.try(run.protecting(protected...))
				require.NoError(rt, err)
			}
		}
	})
}
