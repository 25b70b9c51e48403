// Package datafile tells by its name whether a path means one file of data, and not a folder.
package datafile

import (
	"path"
	"slices"
	"strings"
)

// Standard is the path that stands for standard input, or standard output.
const Standard = "-"

var extensions = []string{
	".csv", ".tsv", ".tab", ".psv", ".txt",
	".json", ".jsonl", ".ndjson", ".geojson",
	".parquet", ".parq",
	".xlsx", ".xlsm", ".xls",
	".gz", ".gzip", ".zst", ".zstd", ".zip",
}

// IsNamed reports whether a path or a URL ends in the extension of a data file.
func IsNamed(location string) bool {
	return slices.Contains(extensions, strings.ToLower(path.Ext(location)))
}
