// Package file holds source-file and destination-file: CSV, JSON and Parquet,
// in a local folder, in S3, in Google Cloud Storage or on an SFTP server.
package file

import (
	"cmp"
	"context"
	"net/url"
	"path"
	"strings"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/internal/objstore"
	"github.com/lighterdata/lighter/protocol"
)

// Source is source-file.
var Source = sdk.NewSource(sdk.Info{
	Name:        "source-file",
	Title:       "Files",
	Description: "CSV, TSV, JSON, Parquet and Excel files, on a disk, in S3, in Google Cloud Storage or on an SFTP server.",
}, openSource)

// Destination is destination-file.
var Destination = sdk.NewDestination(sdk.Info{
	Name:        "destination-file",
	Title:       "Files",
	Description: "JSON lines, CSV or Parquet files, on a disk, in S3, in Google Cloud Storage or on an SFTP server.",
	Modes:       []protocol.DestinationMode{protocol.Overwrite, protocol.Append},
	Features:    []protocol.Feature{protocol.FeatureOwnership, protocol.FeatureRows, protocol.FeatureEvolve, protocol.FeatureCostlyCommits},
}, openAnyDestination)

const (
	formatCSV     = "csv"
	formatTSV     = "tsv"
	formatJSON    = "json"
	formatJSONL   = "jsonl"
	formatParquet = "parquet"
	formatXLSX    = "xlsx"

	extGeoJSON = "geojson"
	extZip     = "zip"

	compressionGzip = "gzip"
	compressionZstd = "zstd"
)

var (
	// formats gives the reader for an extension, or for a format's name.
	formats = map[string]string{
		formatCSV: formatCSV, formatTSV: formatCSV, "tab": formatCSV, "psv": formatCSV,
		formatJSON: formatJSONL, formatJSONL: formatJSONL, "ndjson": formatJSONL, extGeoJSON: formatJSONL,
		formatParquet: formatParquet, "parq": formatParquet,
		formatXLSX: formatXLSX, "xlsm": formatXLSX,
	}
	// compressionExts gives the extension that is written for a compression.
	compressionExts = map[string]string{compressionGzip: ".gz", compressionZstd: ".zst"}
	// compressionsByExt has every extension that is read as one.
	compressionsByExt = map[string]string{".gz": compressionGzip, ".gzip": compressionGzip, ".zst": compressionZstd, ".zstd": compressionZstd}
)

// compressionNamedBy returns the compression that a file's name shows, or "".
func compressionNamedBy(name string) string {
	return compressionsByExt[strings.ToLower(path.Ext(name))]
}

func isCompressedName(name string) bool { return compressionNamedBy(name) != "" }

// splitName returns a file's name less its extensions, and the one, in lower case, that tells its format.
func splitName(key string) (stem, ext string) {
	stem = path.Base(key)
	if isCompressedName(stem) {
		stem = strings.TrimSuffix(stem, path.Ext(stem))
	}
	if ext = path.Ext(stem); ext == stem {
		return stem, ""
	}
	return strings.TrimSuffix(strings.TrimSuffix(stem, ext), ".snappy"), strings.ToLower(strings.TrimPrefix(ext, "."))
}

// A place is where the path of a config leads.
type place struct {
	store    objstore.Store
	key      string
	endpoint string
	// label, if set, stands for a path that would mean nothing to the user.
	label string
}

func openPlace(ctx context.Context, location string, cfg objstore.Config) (place, error) {
	if location == "" {
		return place{}, protocol.Configf(`"path" is empty`)
	}
	store, key, err := objstore.Open(ctx, location, cfg)
	return place{store: store, key: key, endpoint: cfg.Endpoint}, err
}

// Close ends the connection to an SFTP server.
func (p place) Close() error { return objstore.Close(p.store) }

func (p place) url() string { return cmp.Or(p.label, p.store.URL(p.key)) }

// Identity implements [sdk.Identifier].
func (p place) Identity(context.Context) (protocol.Identity, error) {
	return protocol.Identity{Address: cmp.Or(p.label, p.address())}, nil
}

func (p place) address() string {
	address := p.url()
	if objstore.IsLocal(p.store) {
		address = "file://" + address
	} else if u, err := url.Parse(p.endpoint); err == nil && u.Host != "" {
		address += "?endpoint=" + u.Host
	}
	return address
}
