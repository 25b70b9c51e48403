package file

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/lighterdata/lighter/connectors/file/internal/manifest"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/internal/datafile"
	"github.com/lighterdata/lighter/internal/objstore"
	"github.com/lighterdata/lighter/protocol"
)

// This file finds out whether the path of destination-file is a folder, one file or standard output.

// An anyDestination is one of those three.
type anyDestination interface {
	sdk.Destination
	sdk.Checker
	sdk.Identifier
	sdk.Inspector
	sdk.Reader
	sdk.Stager
}

func openAnyDestination(ctx context.Context, cfg DestinationConfig) (anyDestination, error) {
	if cfg.Path == datafile.Standard {
		cfg.Format = cmp.Or(cfg.Format, formatJSONL)
		return newStandardOutput(cfg), nil
	}
	p, err := openPlace(ctx, cfg.Path, cfg.Config)
	if err != nil {
		return nil, err
	}
	isFile, err := namesOneFile(ctx, cfg.Path, p)
	if err != nil {
		return nil, err
	}
	if isFile {
		return openSingleFile(p, cfg)
	}
	cfg.Format = cmp.Or(cfg.Format, formatJSONL)
	if cfg.Format == formatJSON || cfg.Format == formatTSV {
		return nil, protocol.Configf("format %s is only for one file, and %s is a folder", cfg.Format, p.url()).
			WithHint("write jsonl, csv or parquet into a folder, or name a file such as out.%s", cfg.Format)
	}
	return newFolder(p, cfg), nil
}

// namesOneFile goes by the name only if nothing is there yet.
func namesOneFile(ctx context.Context, location string, p place) (bool, error) {
	if strings.HasSuffix(location, "/") {
		return false, nil
	}
	if objstore.IsLocal(p.store) {
		info, err := os.Stat(p.url())
		if err == nil {
			return !info.IsDir(), nil
		}
		return datafile.IsNamed(p.key), nil
	}
	if !datafile.IsNamed(p.key) {
		return false, nil
	}
	_, err := p.store.Stat(ctx, objstore.Join(p.key, manifest.Name))
	if errors.Is(err, fs.ErrNotExist) {
		return true, nil
	}
	return false, err
}

// writtenFormats gives the format that is written for an extension.
var writtenFormats = map[string]string{
	formatCSV: formatCSV, formatTSV: formatTSV, "tab": formatTSV,
	formatJSON: formatJSON, formatJSONL: formatJSONL, "ndjson": formatJSONL,
	formatParquet: formatParquet, "parq": formatParquet,
}

// followName gives the config the format and the compression that a file's name stands for.
func (c *DestinationConfig) followName(p place) error {
	_, ext := splitName(p.key)
	named := writtenFormats[ext]
	switch {
	case named == "" && (formats[ext] != "" || ext == extZip || ext == "xls"):
		return protocol.Configf("%s cannot be written: .%s files are not among the formats", p.url(), ext).
			WithHint("name a .csv, .tsv, .json, .jsonl or .parquet file; a spreadsheet opens the first")
	case named == "" && c.Format == "":
		return protocol.Configf("the name of %s does not tell its format", p.url()).
			WithHint(`let it end in .csv, .tsv, .json, .jsonl or .parquet, or set "format"`)
	case named != "" && c.Format != "" && c.Format != named && (named != formatJSON || c.Format != formatJSONL):
		return protocol.Configf("%s is named as %s, but the format is %s", p.url(), named, c.Format).WithHint("change the name, or leave the format out")
	}
	c.Format = cmp.Or(c.Format, named)

	compression := compressionNamedBy(p.key)
	switch {
	case c.Format == formatParquet && compression != "":
		return protocol.Configf("%s cannot be written: Parquet is compressed inside the file", p.url()).WithHint(`let the name end in .parquet, and set "compression"`)
	case c.Format == formatParquet:
	case c.Compression != "" && c.Compression != cmp.Or(compression, "none"):
		return protocol.Configf("the name of %s does not go with compression %s", p.url(), c.Compression).WithHint("leave that out: a name that ends in .gz or .zst sets it")
	default:
		c.Compression = compression
	}
	return nil
}
