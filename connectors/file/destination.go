package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/connectors/file/internal/csvfile"
	"github.com/lighterdata/lighter/connectors/file/internal/manifest"
	"github.com/lighterdata/lighter/connectors/sdk/keeper"
	"github.com/lighterdata/lighter/internal/objstore"
	"github.com/lighterdata/lighter/protocol"
)

// DestinationConfig is the config of destination-file.
type DestinationConfig struct {
	Path         string `json:"path" required:"true" path:"write" title:"Folder or file" doc:"A folder, or one file such as out.csv: local, s3://bucket/key, gs://bucket/key or sftp://user@host/path." example:"./exports"`
	Format       string `json:"format" enum:"jsonl,csv,parquet,json,tsv" title:"Format" doc:"Default: jsonl in a folder, and for one file by its extension. Only one file can be json or tsv."`
	Compression  string `json:"compression" enum:"none,gzip,zstd" title:"Compression" doc:"Default: none, or Snappy inside Parquet; for one file, by its extension."`
	Name         string `json:"name" default:"{stream}" title:"File name" doc:"A stream's name in the folder, without extensions. It may hold slashes, {stream}, {namespace} and {date}."`
	PartSizeMB   int64  `json:"part_size_mb" default:"512" min:"1" max:"4096" title:"Part size" doc:"The most MiB of rows in one file, before compression."`
	FormulaGuard bool   `json:"formula_guard" default:"true" title:"Formula guard" doc:"In CSV, put an apostrophe before text that a spreadsheet would run as a formula."`
	objstore.Config
}

// Validate checks the name template.
func (c *DestinationConfig) Validate() error {
	if stem := c.claim(protocol.StreamID{Name: "s", Namespace: "n"}).On("d").Stem; strings.ContainsAny(stem, "{}") {
		return protocol.Configf(`"name" has a field that is not known`).WithHint("use {stream}, {namespace} and {date}")
	}
	if strings.Contains(c.Name, `\`) || slices.ContainsFunc(strings.Split(c.Name, "/"), func(s string) bool { return s == "" || s[0] == '.' }) {
		return protocol.Configf(`"name" must be a path inside the folder, with no part that is empty or starts with a dot`).
			WithHint(`write it like "{namespace}/{stream}/{date}"`)
	}
	return nil
}

var (
	// unsafeInName is what a stream's name cannot bring into a file's.
	unsafeInName = regexp.MustCompile(`^\.|^_lighter$|\.part\d+$|[\x00-\x1f/\\%{}:*?"<>|]`)
	// noNamespace is the field with the mark that joins it to the rest.
	noNamespace = regexp.MustCompile(`\{namespace\}[-_./]|[-_./]?\{namespace\}`)
)

// claim returns the names that the stream's files have.
func (c *DestinationConfig) claim(id protocol.StreamID) manifest.Family {
	escape := func(name string) string {
		return unsafeInName.ReplaceAllStringFunc(name, func(s string) string { return fmt.Sprintf("%%%02X%s", s[0], s[1:]) })
	}
	template, ext := c.Name, "."+c.Format
	if c.Format != formatParquet {
		ext += compressionExts[c.Compression]
	}
	if id.Namespace == "" {
		template = noNamespace.ReplaceAllString(template, "")
	}
	template = strings.TrimSuffix(strings.TrimSuffix(template, ext), "."+c.Format)
	return manifest.Family{Ext: ext, Stem: strings.NewReplacer("{stream}", escape(id.Name), "{namespace}", escape(id.Namespace)).Replace(template)}
}

func (c *DestinationConfig) compresses() bool {
	return c.Format != formatParquet && compressionExts[c.Compression] != ""
}

func (c *DestinationConfig) csvEncoder() *csvfile.Encoder {
	return &csvfile.Encoder{Guard: c.FormulaGuard, Tabs: c.Format == formatTSV}
}

// A destination is a folder, with files for each stream and a manifest.
type destination struct {
	keeper.Keeper
	place
	cfg  DestinationConfig
	root *manifest.Root
}

func newFolder(p place, cfg DestinationConfig) *destination {
	d := &destination{place: p, cfg: cfg, root: &manifest.Root{Store: p.store, Folder: p.key}}
	d.Keeper = keeper.New(d)
	return d
}

// Check implements [sdk.Checker].
func (d *destination) Check(ctx context.Context) error {
	// Only a listing tells a missing bucket from a missing manifest.
	if err := d.store.List(ctx, d.root.Key(manifest.Name), false, func(objstore.Object) error { return nil }); err != nil {
		return err
	}
	if _, err := d.root.Load(ctx); err != nil {
		return err
	}
	return objstore.CheckWrites(ctx, d.store, d.root.Key(manifest.Name))
}

// ReadCheckpoints implements [keeper.Store].
func (d *destination) ReadCheckpoints(ctx context.Context, connection string) ([]keeper.Stored, error) {
	m, err := d.root.Load(ctx)
	if err != nil || m.Connections[connection] == nil {
		return nil, err
	}
	c := m.Connections[connection]
	stored := make([]keeper.Stored, len(c.Checkpoints))
	for i, k := range c.Checkpoints {
		stored[i].Checkpoint = k
		if s := c.Stream(k.Stream); s != nil {
			gone, err := d.gone(ctx, s)
			if err != nil {
				return nil, err
			}
			stored[i].Covered = true
			stored[i].Intact = !gone && !s.Lost
			stored[i].Unfinished = len(s.Pending)+len(s.Obsolete) > 0
		}
	}
	return stored, nil
}

// UpdateCheckpoints implements [keeper.Store].
func (d *destination) UpdateCheckpoints(ctx context.Context, connection string, _ []protocol.StreamID, update func(keeper.Swap) error) error {
	if _, err := d.root.Load(ctx); err != nil {
		return err
	}
	_, err := d.root.Update(ctx, func(m *manifest.Manifest) error { return update(m.Connection(connection).Checkpoints.Swap) })
	return err
}

// existing describes a file that is there. owner is zero if no load wrote it.
func (d *destination) existing(name string, owner keeper.Owner) keeper.Place {
	return keeper.Place{Label: "file " + d.root.URL(name), Exists: true, Owner: owner, Elsewhere: `choose another "path" or "name"`}
}

var errFound = errors.New("found")

// gone reports whether the stream had files and has none left. Some may go,
// as they do under a bucket's lifecycle rule, without its history being loaded again.
func (d *destination) gone(ctx context.Context, s *manifest.Stream) (bool, error) {
	if len(s.Series) == 0 {
		return false, nil
	}
	for _, staged := range s.Pending { // first, since a part may be moving from here to its name
		if _, err := d.store.Stat(ctx, d.root.Key(staged)); !errors.Is(err, fs.ErrNotExist) {
			return false, err
		}
	}
	newest := s.Series[len(s.Series)-1].Family
	if n := s.Next(newest) - 1; n > 0 { // this usually spares a listing
		if _, err := d.store.Stat(ctx, d.root.Key(newest.Name(n))); err == nil {
			return false, nil
		}
	}
	for _, series := range slices.Backward(s.Series) {
		err := d.listFamily(ctx, series.Family, func(n int) error {
			if s.Holds(series.Family, n) {
				return errFound
			}
			return nil
		})
		if errors.Is(err, errFound) {
			return false, nil
		} else if err != nil {
			return false, err
		}
	}
	return true, nil
}

// listFamily visits the number of each part that exists, whoever wrote it.
func (d *destination) listFamily(ctx context.Context, f manifest.Family, visit func(n int) error) error {
	return d.store.List(ctx, d.root.Key(f.Stem+"."), false, func(o objstore.Object) error {
		if n := f.Part(strings.TrimPrefix(o.Key, d.root.Key(""))); n > 0 {
			return visit(n)
		}
		return nil
	})
}
