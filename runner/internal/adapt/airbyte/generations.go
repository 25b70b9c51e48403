package airbyte

import (
	"path"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/lighterdata/lighter/runner/internal/connector"
)

// generationsSince holds Airbyte's destinations that replace data by generation,
// each with a version that its registry lists as doing so. A spec does not tell, and the registry tells only of its latest version.
var generationsSince = map[string]string{
	"destination-bigquery":     "v2.9.2",
	"destination-databricks":   "v3.3.3",
	"destination-postgres":     "v2.4.2",
	"destination-redshift":     "v3.5.2",
	"destination-s3":           "v1.4.0",
	"destination-s3-data-lake": "v0.2.23",
	"destination-snowflake":    "v3.15.4",
}

// HonoursGenerations reports whether the destination is known to replace a
// stream's data when its minimum generation says so, in any mode.
func HonoursGenerations(dest *connector.Connector) bool {
	if dest.Spec.Lighter != nil || dest.Endpoint.SupportsRefreshes {
		return true
	}
	ref := dest.Endpoint.Ref
	since, known := generationsSince[ref.Name()]
	if !known || !isAirbytesImage(ref) {
		return false
	}
	image, _, _ := strings.Cut(path.Base(ref.Target), "@")
	_, tag, _ := strings.Cut(image, ":")
	return tag == "latest" || path.Base(ref.Target) == ref.Name() || semver.Compare("v"+tag, since) >= 0
}
