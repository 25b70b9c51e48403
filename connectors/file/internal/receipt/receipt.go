// Package receipt remembers who wrote a single file, and with which checkpoints.
//
// The file and its receipt cannot change in one step. So the receipt of the next version
// is saved first, beside the present one, and the file's content tells which of the two holds.
//
// The receipts of a file that is only ever replaced are in the runner's store, if that is a
// folder. Those of one that is appended to are beside it, so that any machine can go on.
package receipt

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/connectors/sdk/keeper"
	"github.com/lighterdata/lighter/internal/objstore"
	"github.com/lighterdata/lighter/protocol"
)

const version = 1

// A Receipt describes one version of the file.
type Receipt struct {
	Connection  string            `json:"connection"`
	Stream      protocol.StreamID `json:"stream"`
	Checkpoints keeper.List       `json:"checkpoints,omitempty"`
	// Rows is nil if the file had rows before it was adopted.
	Rows *int64 `json:"rows,omitempty"`
	// JSONSchema gives the columns in their order.
	JSONSchema json.RawMessage `json:"json_schema,omitempty"`

	Size int64  `json:"size"`
	Hash string `json:"xxh64,omitempty"`
	// Stamp, once it is known, spares reading the file for its hash.
	Stamp string `json:"stamp,omitempty"`
}

// CheckpointsOf returns a copy of the checkpoints, or none if they are another connection's.
func (r *Receipt) CheckpointsOf(connection string) keeper.List {
	if r.Connection != connection {
		return nil
	}
	return slices.Clone(r.Checkpoints)
}

// A document is what is stored.
type document struct {
	Version int      `json:"version"`
	Present Receipt  `json:"present"`
	Next    *Receipt `json:"next,omitempty"`
}

// A location is where a document may be.
type location struct {
	store objstore.Store
	key   string
}

// A Keeper has the receipts of one file.
type Keeper struct {
	// file and beside are nil for standard output, and inStore if the runner's store is not a folder.
	file, beside, inStore *location
}

// ForFile returns the keeper of a file. address tells it from all others.
func ForFile(store objstore.Store, key, address string) *Keeper {
	folder, name := path.Split(key)
	beside := &location{store, folder + "." + name + ".lighter/receipt.json"}
	return &Keeper{file: &location{store, key}, beside: beside, inStore: inStore(address)}
}

// ForOutput returns the keeper of what a connection has written to standard output.
func ForOutput(connection string) *Keeper { return &Keeper{inStore: inStore("-" + connection)} }

// HasStoreFolder reports whether the runner's store can hold receipts.
func HasStoreFolder() bool { return os.Getenv(protocol.EnvKeep) != "" }

func inStore(name string) *location {
	if !HasStoreFolder() {
		return nil
	}
	store, folder, _ := objstore.Open(context.Background(), os.Getenv(protocol.EnvKeep), objstore.Config{}) // an absolute path opens
	return &location{store, fmt.Sprintf("%s/receipts/%.16x.json", folder, sha256.Sum256([]byte(name)))}
}

// Found is a file with its receipt, which is zero if no load has written one.
type Found struct {
	Receipt
	// File is nil if there is none.
	File *objstore.Object
	// Intact says that the file is the one that the receipt describes.
	Intact bool

	// at is where the document was read, or nil, and tag its version there.
	at  *location
	tag string
}

// Find reads the file's receipt. It writes nothing.
func (k *Keeper) Find(ctx context.Context) (*Found, error) {
	found := &Found{}
	doc, err := k.read(ctx, found)
	found.Receipt = doc.Present
	if err != nil || k.file == nil {
		return found, err
	}
	file, err := k.file.store.Stat(ctx, k.file.key)
	if errors.Is(err, fs.ErrNotExist) {
		return found, nil
	}
	if err != nil {
		return nil, err
	}
	found.File = &file
	for _, r := range []*Receipt{doc.Next, &doc.Present} {
		found.Intact, err = k.describes(ctx, r, file)
		if found.Intact {
			found.Receipt = *r
		}
		if found.Intact || err != nil {
			break
		}
	}
	return found, err
}

// read returns the document, which may be zero, and notes in found where it is.
func (k *Keeper) read(ctx context.Context, found *Found) (doc document, err error) {
	for _, at := range []*location{k.beside, k.inStore} {
		if at == nil {
			continue
		}
		data, tag, err := at.store.Get(ctx, at.key)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return doc, err
		}
		found.at, found.tag = at, tag
		if err := json.Unmarshal(data, &doc); err != nil {
			return doc, protocol.CodeStateUnreadable.Refusef("%s is damaged: %v", at.store.URL(at.key), err).
				WithHint("restore it; or remove it, and take the file over with --adopt")
		}
		return doc, keeper.CheckFormat(at.store.URL(at.key), doc.Version, version)
	}
	return doc, nil
}

func stampOf(file objstore.Object) string { return file.Version + " " + file.Inode }

func (k *Keeper) describes(ctx context.Context, r *Receipt, file objstore.Object) (bool, error) {
	switch {
	case r == nil || r.Hash == "" || r.Size != file.Size:
		return false, nil
	case file.Size == 0, r.Stamp == stampOf(file) && !file.WeakVersion:
		return true, nil
	}
	content, err := k.file.store.Read(ctx, file, 0, file.Size)
	if err != nil {
		return false, err
	}
	defer content.Close()
	_, hash, err := measure(content)
	return hash == r.Hash, err
}

func measure(content io.Reader) (size int64, hash string, err error) {
	digest := xxhash.New()
	size, err = io.Copy(digest, content)
	return size, fmt.Sprintf("%016x", digest.Sum64()), err
}

// write saves the document if nobody else has since it was read, and notes in found where it is now.
func (found *Found) write(ctx context.Context, at *location, doc document) error {
	doc.Version = version
	data, err := protocol.Marshal(doc)
	if err != nil {
		return err
	}
	if found.at != at {
		found.at, found.tag = at, ""
	}
	found.tag, err = at.store.Swap(ctx, at.key, data, found.tag)
	if errors.Is(err, objstore.ErrChanged) {
		return sdk.ErrCheckpointMoved
	}
	return err
}

// home returns where the document is to be written. One that is beside the file stays there.
func (k *Keeper) home(found *Found, appended bool) *location {
	if k.inStore == nil || appended || found.at != nil && found.at == k.beside {
		return k.beside
	}
	return k.inStore
}

// UpdateCheckpoints changes those of the connection, and leaves the file alone.
func (k *Keeper) UpdateCheckpoints(ctx context.Context, connection string, update func(keeper.Swap) error) error {
	found, err := k.Find(ctx)
	if err != nil {
		return err
	}
	if found.Connection != "" && found.Connection != connection {
		return sdk.ErrCheckpointMoved
	}
	found.Connection = connection
	if err := update(found.Checkpoints.Swap); err != nil {
		return err
	}
	return found.write(ctx, k.home(found, false), document{Present: found.Receipt})
}

// Publish puts a local file in the place of the one that was found, with next as its
// receipt. It fails if another run has written since. appended says that more rows will be added.
func (k *Keeper) Publish(ctx context.Context, found *Found, next Receipt, file *os.File, appended bool) (err error) {
	next.Size, next.Hash, err = measure(io.NewSectionReader(file, 0, math.MaxInt64))
	if err != nil {
		return objstore.LocalFailure(file.Name(), err)
	}
	next.Checkpoints = slices.DeleteFunc(next.Checkpoints, func(c protocol.Checkpoint) bool {
		return c.Stream != next.Stream && c.Stream != protocol.StreamID{}
	})
	if err := k.checkUnchanged(ctx, found); err != nil {
		return err
	}
	home := k.home(found, appended)
	if err := objstore.CheckWrites(ctx, home.store, home.key); err != nil {
		return err
	}
	if err := objstore.RemovePartial(ctx, k.file.store, k.file.key); err != nil {
		return err
	}
	if err := found.write(ctx, home, document{Present: found.Receipt, Next: &next}); err != nil {
		return err
	}
	if err := k.file.store.Upload(ctx, k.file.key, file.Name()); err != nil {
		return err
	}
	published, err := k.file.store.Stat(ctx, k.file.key)
	if err != nil {
		return err
	}
	next.Stamp = stampOf(published)
	return found.write(ctx, home, document{Present: next})
}

// checkUnchanged fails if somebody has written the file during the load.
func (k *Keeper) checkUnchanged(ctx context.Context, found *Found) error {
	file, err := k.file.store.Stat(ctx, k.file.key)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err == nil && (found.File == nil || found.File.Version != file.Version):
		return objstore.Changed(k.file.store.URL(k.file.key))
	}
	return err
}
