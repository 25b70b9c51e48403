package receipt

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/internal/objstore"
	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

var errCrash = errors.New("crash")

// A crashingStore fails each write once some have been made.
type crashingStore struct {
	objstore.Store
	writesLeft int
}

func (s *crashingStore) crashes() bool {
	s.writesLeft--
	return s.writesLeft < 0
}

func (s *crashingStore) Swap(ctx context.Context, key string, data []byte, tag string) (string, error) {
	if s.crashes() {
		return "", errCrash
	}
	return s.Store.Swap(ctx, key, data, tag)
}

func (s *crashingStore) Upload(ctx context.Context, key, file string) error {
	if s.crashes() {
		return errCrash
	}
	return s.Store.Upload(ctx, key, file)
}

// publish writes a file that holds the number of its checkpoint.
func publish(k *Keeper, found *Found, dir string, seq int64) error {
	file, err := os.CreateTemp(dir, "")
	if err != nil {
		return err
	}
	defer file.Close()
	fmt.Fprint(file, seq)
	next := Receipt{Connection: "c", Checkpoints: []protocol.Checkpoint{{Seq: seq, Body: []byte("{}")}}}
	return k.Publish(context.Background(), found, next, file, true)
}

func TestTheCheckpointIsAlwaysThatOfTheFile(t *testing.T) {
	ctx := t.Context()
	testenv.Check(t, func(r *rapid.T) {
		dir := t.TempDir()
		name := filepath.Join(dir, "out.csv")
		store, key, err := objstore.Open(ctx, name, objstore.Config{})
		require.NoError(r, err)
		for seq, writes := range rapid.SliceOfN(rapid.IntRange(0, 3), 1, 4).Draw(r, "writes before each crash") {
			k := ForFile(&crashingStore{store, writes}, key, name)
			found, err := k.Find(ctx)
			require.NoError(r, err)
			require.Equal(r, writes < 3, errors.Is(publish(k, found, dir, int64(seq+1)), errCrash))

			found, err = k.Find(ctx)
			require.NoError(r, err)
			content, err := os.ReadFile(name)
			require.Equal(r, err == nil, found.Intact)
			if found.Intact {
				require.Equal(r, string(content), strconv.FormatInt(found.Checkpoints[0].Seq, 10))
			}
		}
	})
}

func TestOfTwoRunsOnlyOnePublishes(t *testing.T) {
	dir := t.TempDir()
	store, key, err := objstore.Open(t.Context(), filepath.Join(dir, "out.csv"), objstore.Config{})
	require.NoError(t, err)
	first, second := ForFile(&crashingStore{store, 1}, key, ""), ForFile(store, key, "")
	foundFirst, err := first.Find(t.Context())
	require.NoError(t, err)
	foundSecond, err := second.Find(t.Context())
	require.NoError(t, err)

	require.ErrorIs(t, publish(first, foundFirst, dir, 1), errCrash, "it has saved its receipt, and not yet its file")
	require.ErrorIs(t, publish(second, foundSecond, dir, 1), sdk.ErrCheckpointMoved)
	require.NoFileExists(t, filepath.Join(dir, "out.csv"))
}

func TestVersion1Opens(t *testing.T) {
	dir := t.TempDir()
	const stored = `{"version":%d,"present":{"connection":"c","stream":{"name":"s"},"rows":1,"size":3,"xxh64":"44bc2cf5ad770999",
		"checkpoints":[{"stream":{"name":"s"},"seq":7,"body":{}}]}}`
	store, key, err := objstore.Open(t.Context(), filepath.Join(dir, "out.csv"), objstore.Config{})
	require.NoError(t, err)
	require.NoError(t, store.Put(t.Context(), key, []byte("abc")))
	k := ForFile(store, key, "")

	require.NoError(t, store.Put(t.Context(), k.beside.key, fmt.Appendf(nil, stored, 1)))
	found, err := k.Find(t.Context())
	require.NoError(t, err)
	require.True(t, found.Intact)
	require.EqualValues(t, 7, found.CheckpointsOf("c")[0].Seq)

	require.NoError(t, store.Put(t.Context(), k.beside.key, fmt.Appendf(nil, stored, 2)))
	_, err = k.Find(t.Context())
	require.ErrorContains(t, err, "newer format")
}
