package file_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/internal/seen/seentest"
	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

func overSFTP(t *testing.T) *folder {
	return newFolder(t, testenv.SSH(t).Folder(filepath.Join(t.TempDir(), "data")))
}

// putStamped writes a file that always has the same time.
func (f *folder) putStamped(name, content string) *folder {
	f.t.Helper()
	f.put(name, content)
	require.NoError(f.t, os.Chtimes("/"+f.key+name, time.Time{}, time.Unix(1e9, 0)))
	return f
}

func TestSFTPAnUpsertSeesNewContentWithTheOldSizeAndTime(t *testing.T) {
	f := overSFTP(t).putStamped("a.csv", "id,v\n1,a\n2,a\n").putStamped("b.jsonl", `{"id":3,"v":"a"}`+"\n")
	run := follow(f.source(""))
	copied := upserted{}.apply(t, run.read(run.upserting()))
	assert.Empty(t, run.read(run.upserting()))

	f.putStamped("a.csv", "id,v\n1,a\n2,b\n").putStamped("b.jsonl", `{"id":3,"v":"c"}`+"\n")
	assert.Equal(t, upserted{1: "a", 2: "b", 3: "c"}, copied.apply(t, run.read(run.upserting())))
	assert.Empty(t, run.read(run.upserting()))
}

func TestSFTPAnAppendSeesNewContentWithTheOldSizeAndTime(t *testing.T) {
	for name, protect := range map[string]func(protocol.ConfiguredStream) protocol.ConfiguredStream{
		"plain":    func(s protocol.ConfiguredStream) protocol.ConfiguredStream { return s },
		"hashed":   func(s protocol.ConfiguredStream) protocol.ConfiguredStream { return seentest.Hash(s, "v", 1) },
		"left out": func(s protocol.ConfiguredStream) protocol.ConfiguredStream { return seentest.Deny(s, "v") },
	} {
		t.Run(name, func(t *testing.T) {
			f := overSFTP(t).putStamped("a.csv", "id,v\n1,a\n2,a\n")
			run := follow(f.source(""))
			stream := protect(run.appended())
			assert.Equal(t, []int{1, 2}, ids(t, run.read(stream)))
			assert.Empty(t, run.read(stream))

			f.putStamped("a.csv", "id,v\n3,a\n4,a\n")
			assert.Equal(t, []int{3, 4}, ids(t, run.read(stream)), "replaced")
			assert.Empty(t, run.read(stream))

			f.putStamped("a.csv", "id,v\n3,a\n5,a\n")
			_, err := run.try(stream)
			assert.ErrorContains(t, err, "was edited")
		})
	}
}

func TestSFTPACheckpointHasNoChecksumOfAHiddenValue(t *testing.T) {
	checkpoint := func(secret string) []*protocol.State {
		run := follow(overSFTP(t).putStamped("a.csv", "id,v\n1,"+secret+"\n").source(""))
		run.read(seentest.Deny(run.appended(), "v"))
		return run.states
	}
	assert.Equal(t, checkpoint("a"), checkpoint("b"))
}

func TestSFTPTrustingSizeAndTimeOpensNoLoadedFile(t *testing.T) {
	f := overSFTP(t).putStamped("a.csv", "id\n1\n")
	checking, trusting := f.source(""), f.source("", settings{"trust_size_and_time": true})
	run := follow(trusting)
	assert.Equal(t, []int{1}, run.ids())
	for _, h := range []*sdktest.Harness{checking, trusting} {
		run.Harness = h
		assert.Empty(t, run.ids(), "a checkpoint with checksums and one without go on from each other")
	}
	f.putStamped("a.csv", "\xff\xff\xff\xff\xff")
	assert.Empty(t, run.ids())
}

func TestSFTPASplitIsReadAgainForNewContentWithTheOldSizeAndTime(t *testing.T) {
	f := overSFTP(t).putStamped("a.jsonl", `{"id":1}`+"\n").putStamped("b.jsonl", `{"id":2}`+"\n")
	h := f.source("", anySize)
	first := newSplitReader(h, inFull(h))
	_, staged := first.read(first.plan().Splits...)
	require.Len(t, staged, 2)

	f.putStamped("b.jsonl", `{"id":3}`+"\n")
	second := newSplitReader(h, inFull(h))
	second.plan(staged...)
	assert.Equal(t, staged[1:], second.changed(staged))
}

func TestAFileWhoseHashesWereForgottenIsNotKnownByItsTime(t *testing.T) {
	f := local(t).putStamped("a.csv", "id,v\n1,a\n").put("b.csv", "id,v\n2,a\n")
	run := follow(f.source(""))
	run.ids()
	f.remove("a.csv")
	hiding := seentest.Deny(run.appended(), "v")
	run.read(hiding)

	f.putStamped("a.csv", "id,v\n3,a\n")
	_, err := run.try(hiding)
	assert.ErrorContains(t, err, "cannot be compared")
}
