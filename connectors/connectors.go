// Package connectors lists the first-party connectors. Each is a builtin of the
// runner and, through its folder under cmd, an image.
package connectors

import (
	"github.com/lighterdata/lighter/connectors/faker"
	"github.com/lighterdata/lighter/connectors/file"
	httpsource "github.com/lighterdata/lighter/connectors/http"
	"github.com/lighterdata/lighter/connectors/iceberg"
	"github.com/lighterdata/lighter/connectors/meilisearch"
	"github.com/lighterdata/lighter/connectors/mysql"
	"github.com/lighterdata/lighter/connectors/postgres"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/connectors/slack"
	"github.com/lighterdata/lighter/connectors/sqlite"
	"github.com/lighterdata/lighter/connectors/webhook"
)

// All holds every first-party connector.
var All = []*sdk.Connector{
	faker.Source,
	postgres.Source,
	postgres.Destination,
	mysql.Source,
	mysql.Destination,
	sqlite.Source,
	sqlite.Destination,
	file.Source,
	file.Destination,
	iceberg.Destination,
	httpsource.Source,
	slack.Source,
	meilisearch.Destination,
	webhook.Destination,
}
