package airbyte

import (
	"path"
	"slices"

	"github.com/lighterdata/lighter/runner/internal/connector"
	"github.com/lighterdata/lighter/runner/internal/launch"
)

// warehouses are Airbyte's destinations that keep namespaces apart, and give a suffix to a table whose name is taken.
var warehouses = []string{"destination-bigquery", "destination-databricks", "destination-postgres", "destination-redshift", "destination-snowflake"}

// MayMergeStreams reports whether the destination may put streams of similar names into one table. A spec does not tell.
func MayMergeStreams(dest *connector.Connector) bool {
	ref := dest.Endpoint.Ref
	isWarehouse := isAirbytesImage(ref) && slices.Contains(warehouses, ref.Name())
	return !dest.Capabilities().Literal && !isWarehouse
}

// isAirbytesImage reports whether the image is named as Airbyte's are, in any registry.
func isAirbytesImage(ref launch.Ref) bool {
	return ref.Kind == launch.Image && path.Base(path.Dir(ref.Target)) == "airbyte"
}
