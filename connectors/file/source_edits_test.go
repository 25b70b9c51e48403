package file_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lighterdata/lighter/connectors/internal/seen/seentest"
	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

const rowBudget = 100_000

// span returns count ids from first on.
func span(first, count int) (list []int) {
	for id := range count {
		list = append(list, first+id)
	}
	return list
}

// csvWith returns a CSV with a row for each id.
func csvWith(lists ...[]int) string {
	text := []byte("id,v\n")
	for _, id := range slices.Concat(lists...) {
		text = fmt.Appendf(text, "%d,v%d\n", id, id)
	}
	return string(text)
}

func TestOneRowThatRecursStopsAnAppend(t *testing.T) {
	overlapping := csvWith(span(5000, 1000), []int{1234}, span(6000, 1000))
	for name, edit := range map[string]func(*folder, *follower){
		"replaced":         func(f *folder, _ *follower) { f.put("a.csv", overlapping) },
		"and compressed":   func(f *folder, _ *follower) { f.put("a.csv", overlapping).compress("a.csv") },
		"and moved":        func(f *folder, _ *follower) { f.put("done/a.csv", overlapping).remove("a.csv") },
		"columns in turn":  func(f *folder, _ *follower) { f.put("a.csv", "v,id\nv5000,5000\nv1234,1234\n") },
		"a column added":   func(f *folder, _ *follower) { f.put("a.csv", "id,v,w\n5000,v5000,x\n1234,v1234,x\n") },
		"a column renamed": func(f *folder, _ *follower) { f.put("a.csv", "id,w\n5000,v5000\n1234,v1234\n") },
		"a column dropped": func(f *folder, _ *follower) { f.put("a.csv", "id\n5000\n1234\n") },
		"after other files": func(f *folder, run *follower) {
			for i := range 20 {
				f.put(fmt.Sprint("b", i, ".csv"), csvWith([]int{9000 + i}))
			}
			run.ids()
			f.put("a.csv", overlapping)
		},
		"after another content": func(f *folder, run *follower) {
			f.put("a.csv", csvWith(span(9000, 10)))
			run.ids()
			f.put("a.csv", overlapping)
		},
		"in what a replacement gains": func(f *folder, run *follower) {
			f.put("a.csv", csvWith(span(5000, 1000)))
			run.ids()
			f.put("a.csv", overlapping)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := local(t).put("a.csv", csvWith(span(0, 4000)))
			run := follow(f.source(""))
			run.ids()
			edit(f, run)
			assert.Contains(t, run.stop(), "be repeated")
		})
	}
}

func TestAJSONRowRecursWhateverItsSpacingAndOrder(t *testing.T) {
	f := local(t).put("a.jsonl", `{"id":1,"v":"a"}`+"\n"+`{"id":2,"v":"b","w":null}`+"\n")
	run := follow(f.source(""))
	run.ids()
	f.put("a.jsonl", `{"id":3}`+"\n"+`{ "v": "b", "id": 2 }`+"\n")
	assert.Contains(t, run.stop(), "was edited")
}

func TestARowRecursWhateverItsFormat(t *testing.T) {
	const asJSON = `{"id":1,"name":"n\u00e9","price":1.5,"tags":{"a": [1, 2]},"note":""}` + "\n"
	const asCSV = "id,name,price,tags,note\n" + `1,né,1.50,"{""a"":[1,2]}",` + "\n"
	type file struct{ name, content string }
	for name, files := range map[string][2]file{
		"CSV to JSON":            {{"a.csv", asCSV}, {"a.jsonl", asJSON}},
		"JSON to CSV":            {{"a.jsonl", asJSON}, {"a.csv", asCSV}},
		"another JSON writer":    {{"a.jsonl", asJSON}, {"a.jsonl", `{"id":1.0,"name":"né","price":1.5,"tags":{"a":[1,2]}}` + "\n"}},
		"saved by a spreadsheet": {{"a.csv", "id,price\n1,-2.00\n"}, {"a.csv", "id,price\n1,-2\n"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := local(t).put(files[0].name, files[0].content)
			run := follow(f.source(""))
			run.next()
			f.remove(files[0].name)
			f.put(files[1].name, files[1].content)
			assert.Contains(t, run.stop(), "be repeated")
		})
	}
}

func TestZerosThatCountMakeARowNew(t *testing.T) {
	f := local(t).put("a.csv", "v\n1\n1.5e1\nv1.1\n1.2.1\n")
	run := follow(f.source(""))
	run.next()
	f.put("a.csv", "v\n10\n10.0\n1.5e10\nv1.10\n1.2.10\n")
	assert.Len(t, run.next(), 5)
}

func TestAReplacementWithNewRowsMayAddAColumn(t *testing.T) {
	f := local(t).put("a.csv", csvWith(span(0, 2)))
	run := follow(f.source(""))
	run.ids()
	f.put("a.csv", "w,id,v\nx,2,v2\nx,3,v3\n")
	assert.Equal(t, []int{2, 3}, run.ids())
}

func TestAStopAtRowsThatMayBeNewSaysSo(t *testing.T) {
	f := local(t).put("a.csv", "store,day\nnorth,1\nsouth,1\n")
	run := follow(f.source(""))
	run.next()
	f.put("a.csv", "store,day\nnorth,2\nsouth,2\n")
	_, err := run.try(run.appended())
	var failure *protocol.Failure
	require.ErrorAs(t, err, &failure)
	assert.Contains(t, failure.Message, "one column starts with the same values")
	assert.Regexp(t, `^if its rows are new, set "on_edit"`, failure.Hint)
}

func TestAFileThatComesBackUnderAnotherNameStopsAnAppend(t *testing.T) {
	for name, content := range map[string]string{
		"as it was": csvWith(span(0, 100)),
		"edited":    csvWith([]int{500}, span(1, 99)),
		"filtered":  csvWith([]int{57, 31, 42}),
	} {
		t.Run(name, func(t *testing.T) {
			f := local(t).put("a.csv", csvWith(span(0, 100))).age("a.csv", 0).put("b.csv", csvWith([]int{200}))
			run := follow(f.source(""))
			run.ids()
			f.remove("a.csv")
			run.ids()
			f.put("other.csv", csvWith([]int{3, 4}, span(300, 10)))
			assert.Len(t, run.ids(), 12, "another file may have some of its rows")
			f.put("fixed.csv", content)
			assert.Contains(t, run.stop(), "fixed.csv has rows that were appended from a.csv")
		})
	}
}

func TestRotatedLogsMayRepeatALine(t *testing.T) {
	const heartbeat = `{"id":0}` + "\n"
	event := func(id int) string { return fmt.Sprintf(`{"id":%d}`+"\n", id) }
	for name, rotated := range map[string]func(day int) string{
		"one is kept": func(int) string { return "app.jsonl.1" },
		"by date":     func(day int) string { return fmt.Sprint("app.jsonl-2024070", day) },
	} {
		t.Run(name, func(t *testing.T) {
			f := local(t).put("app.jsonl", event(100)+heartbeat)
			run := follow(f.source(""))
			run.ids()
			for day := 1; day <= 3; day++ {
				if day > 1 {
					f.remove(rotated(day - 1))
				}
				f.grow("app.jsonl", heartbeat).move("app.jsonl", rotated(day)).put("app.jsonl", event(day)+heartbeat)
				require.ElementsMatch(t, []int{0, day, 0}, run.ids())
			}
			f.put(rotated(3), event(2))
			assert.Contains(t, run.stop(), "was edited")
		})
	}
}

func TestTheFoldersOfTwoDaysMayShareRows(t *testing.T) {
	for _, key := range []string{"", "day="} {
		f := local(t).put(key+"2024-07-01/part-a1f.csv", csvWith(span(0, 20)))
		run := follow(f.source(""))
		run.ids()
		f.remove(key + "2024-07-01/part-a1f.csv")
		f.put(key+"2024-07-02/part-7ce.csv", csvWith(span(1, 20)))
		assert.Len(t, run.ids(), 20)
	}
}

func TestReplacementsGoOnWithinTheBudget(t *testing.T) {
	const daily = rowBudget * 2 / 5
	f := local(t).put("weekly.csv", csvWith(span(-100, 50)))
	run := follow(f.source(""))
	run.next()
	for day := range 4 {
		f.put("daily.csv", csvWith(span(day*daily, daily)))
		require.Len(t, run.next(), daily)
		assert.Less(t, len(run.saved()), 1<<20)
	}
	f.put("weekly.csv", csvWith(span(-50, 50)))
	assert.Len(t, run.next(), 50, "the earlier contents of another file do not take its room")
	f.put("daily.csv", csvWith(span(0, daily)))
	assert.Contains(t, run.stop(), "was edited", "a content beyond the budget is put back")
}

func TestAReplacementBeyondTheBudgetStops(t *testing.T) {
	f := local(t).put("a.csv", csvWith(span(-20, 20))).put("log.csv", csvWith(span(0, rowBudget+1)))
	run := follow(f.source(""))
	run.next()
	assert.Less(t, len(run.saved()), 2<<10)
	f.put("a.csv", csvWith(span(-40, 20)))
	assert.Len(t, run.next(), 20, "a file that cannot fit takes no room")

	f.move("log.csv", "log.csv.1").put("log.csv", csvWith([]int{-50}))
	assert.Equal(t, []int{-50}, run.ids(), "a rotation needs no hashes")
	f.move("log.csv.1", "large.csv")
	assert.Empty(t, run.ids(), "nor does a move")

	f.put("large.csv", csvWith([]int{-60}))
	assert.Contains(t, run.stop(), "the state does not have all of those to compare")
	run.Harness = f.source("", settings{"on_edit": "append"})
	assert.Equal(t, []int{-60}, run.ids())
	run.Harness = f.source("")
	f.put("large.csv", csvWith([]int{-70}))
	assert.Equal(t, []int{-70}, run.ids(), "the setting was needed for one run")
}

func TestFilesWithDatesInTheirNamesLeaveRoomForOthers(t *testing.T) {
	f := local(t).put("daily.csv", csvWith(span(-100, 50)))
	run := follow(f.source(""))
	run.next()
	for day := range 4 {
		f.put(fmt.Sprint("orders_2024-07-0", day+1, ".csv"), csvWith(span(day*rowBudget/2, rowBudget/2)))
	}
	run.next()
	assert.Less(t, len(run.saved()), 1<<20)
	f.put("daily.csv", csvWith(span(-50, 50))).put("orders_2024-07-04.csv", csvWith([]int{-200}))
	assert.Len(t, run.next(), 51)
	f.put("orders_2024-07-01.csv", csvWith([]int{-300}))
	assert.Contains(t, run.stop(), "the state does not have all of those")
}

func TestManyHashesMakeCheckpointsRarer(t *testing.T) {
	f := local(t).put("a.csv", csvWith(span(0, 50_000)))
	for i := range 5 {
		f.put(fmt.Sprint("b", i, ".csv"), csvWith([]int{-1 - i}))
	}
	run := follow(f.source(""))
	run.next()
	assert.Len(t, run.states, 2)
}

func TestG8TheHashesOfRowsSayNothingOfAHiddenColumn(t *testing.T) {
	for name, content := range peopleFiles {
		rowHashes := func(dob string, protect func(*follower)) string {
			run := follow(local(t).put(name, content(dob)).source(""))
			protect(run)
			var saved struct {
				Files map[string]struct {
					Hashes string `json:"row_hashes"`
				}
			}
			require.NoError(t, json.Unmarshal([]byte(run.saved()), &saved))
			return saved.Files[name].Hashes
		}
		deny := func(run *follower) { run.read(seentest.Deny(run.appended(), "dob")) }
		hashUnder := func(seed byte) func(*follower) {
			return func(run *follower) { run.read(seentest.Hash(run.appended(), "dob", seed)) }
		}
		assert.Equal(t, rowHashes("1980-01-01", deny), rowHashes("1990-02-02", deny), name)
		assert.NotEqual(t, rowHashes("1980-01-01", hashUnder(0)), rowHashes("1980-01-01", hashUnder(1)), name)
	}
}

// Whatever a file is replaced by, the append goes on exactly if none of the rows that it would send was sent before.
func TestAReplacementNeverRepeatsARowProperty(t *testing.T) {
	testenv.Check(t, func(rt *rapid.T) {
		f := local(t)
		require.NoError(rt, os.MkdirAll(f.URL, 0o700))
		write := func(rows []int) {
			require.NoError(rt, os.WriteFile(filepath.Join(f.URL, "a.csv"), []byte(csvWith(rows)), 0o600))
		}
		current := span(0, 600)
		loaded := len(current) // the ids below it
		write(current)
		run := follow(f.source(""))
		run.next()
		for range 3 {
			fresh := span(loaded, rapid.SampledFrom([]int{1, 20, 600}).Draw(rt, "new rows"))
			old := rapid.SliceOfN(rapid.IntRange(0, loaded-1), 0, 2).Draw(rt, "old rows")
			rows := slices.Insert(slices.Clone(fresh), rapid.IntRange(1, len(fresh)).Draw(rt, "place"), old...)
			if rapid.Bool().Draw(rt, "grows") {
				old = slices.DeleteFunc(old, func(id int) bool { return slices.Contains(current, id) })
				rows = slices.Concat(current, fresh, old)
			}
			write(rows)
			records, err := run.try(run.appended())
			if len(old) > 0 {
				require.ErrorContains(rt, err, "was edited")
				require.Empty(rt, records)
				continue
			}
			require.NoError(rt, err)
			require.Equal(rt, fresh, ids(t, records))
			current, loaded = rows, loaded+len(fresh)
		}
	})
}

// outlive runs once with so many more gone files in the state that those which it had are forgotten.
func (f *follower) outlive() {
	var saved map[string]json.RawMessage
	require.NoError(f.T, json.Unmarshal([]byte(f.saved()), &saved))
	gone := []byte(strings.TrimSuffix(string(saved["gone"]), "]"))
	for i := range 100_000 {
		gone = fmt.Appendf(gone, `,{"name":"%d.csv","rows":1,"hash":"h","head":"h"}`, i)
	}
	saved["gone"] = append(gone, ']')
	text, err := json.Marshal(saved)
	require.NoError(f.T, err)
	f.states[len(f.states)-1].Stream.State = text
	require.Empty(f.T, f.next())

	// The stand-ins would only slow the later runs.
	require.NoError(f.T, json.Unmarshal([]byte(f.saved()), &saved))
	require.NotContains(f.T, string(saved["gone"]), "old.csv")
	delete(saved, "gone")
	f.states[len(f.states)-1].Stream.State, err = json.Marshal(saved)
	require.NoError(f.T, err)
}

func TestAForgottenFileThatComesBackStopsAnAppend(t *testing.T) {
	f := local(t).put("2020/old.csv", csvWith([]int{1, 2})).age("2020/old.csv", 5).put("b.csv", csvWith([]int{3}))
	run := follow(f.source(""))
	run.next()
	f.remove("2020/old.csv")
	run.next()
	run.outlive()

	f.put("late.csv", csvWith([]int{4})).age("late.csv", 0).put("2021/old.csv", csvWith([]int{1, 5}))
	assert.ElementsMatch(t, []int{4, 1, 5}, run.ids(), "new files go on, whatever their times")
	for name, content := range map[string]string{
		"2020/old.csv":        csvWith([]int{2, 1}),
		"2019/old.csv":        csvWith([]int{1, 2}),
		"restored/old.csv.gz": gzipped(csvWith([]int{1, 2, 6})),
	} {
		f.put(name, content)
		if name == "2019/old.csv" { // with a new time it would be another of the series
			f.age(name, 5)
		}
		assert.Contains(t, run.stop(), name+" has the name of a loaded file")
		f.remove(name)
	}

	denied := seentest.Deny(run.appended(), "v")
	run.read(denied)
	assert.NotContains(t, run.saved(), "batches", "their hashes cover the column")
	f.put("c.csv", csvWith([]int{7}))
	assert.Len(t, run.read(denied), 1)
	f.put("2020/old.csv", csvWith([]int{1, 2})).age("2020/old.csv", 5)
	_, err := run.try(denied)
	assert.ErrorContains(t, err, "is as old as loaded files that have been forgotten")
}

func TestAGoneFileOfAnotherHashKeyStopsAnAppend(t *testing.T) {
	f := local(t).put("a.csv", csvWith([]int{1})).put("b.csv", csvWith([]int{2}))
	run := follow(f.source(""))
	run.read(seentest.Hash(run.appended(), "v", 0))
	f.remove("a.csv")
	run.read(seentest.Hash(run.appended(), "v", 0))
	f.remove("b.csv")
	f.put("c.csv", csvWith([]int{3}))
	run.read(seentest.Hash(run.appended(), "v", 1))
	f.put("a.csv", csvWith([]int{1}))
	_, err := run.try(seentest.Hash(run.appended(), "v", 1))
	assert.ErrorContains(t, err, "cannot be compared")
}
