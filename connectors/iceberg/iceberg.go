// Package iceberg holds destination-iceberg: Apache Iceberg tables in a REST catalog, with their files in S3 or Google Cloud Storage.
//
// A stream's records wait in a temporary file, become Parquet files, and then a [change]. A change is one
// commit to its table, with the stream's checkpoint. Changes that must take effect together are first
// journaled in the connection's [state], from which any later run can finish them.
package iceberg

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"sync"

	"github.com/lighterdata/lighter/connectors/iceberg/internal/rest"
	"github.com/lighterdata/lighter/connectors/iceberg/internal/table"
	"github.com/lighterdata/lighter/connectors/internal/schema"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/connectors/sdk/httpx"
	"github.com/lighterdata/lighter/connectors/sdk/keeper"
	"github.com/lighterdata/lighter/internal/objstore"
	"github.com/lighterdata/lighter/protocol"
)

// Destination is destination-iceberg.
var Destination = sdk.NewDestination(sdk.Info{
	Name:        "destination-iceberg",
	Title:       "Apache Iceberg",
	Description: "Iceberg tables in a REST catalog, with their files in S3 or Google Cloud Storage.",
	Modes:       []protocol.DestinationMode{protocol.Overwrite, protocol.Append, protocol.AppendDedup},
	Features: []protocol.Feature{
		protocol.FeatureOwnership, protocol.FeatureRows, protocol.FeatureEvolve,
		protocol.FeatureUnchanged, protocol.FeatureRemove, protocol.FeatureCostlyCommits,
	},
}, open)

// Config is the config of destination-iceberg.
type Config struct {
	CatalogURL string `json:"catalog_url" required:"true" title:"Catalog URL" doc:"The REST catalog's address, up to but without /v1." example:"https://polaris.example.com/api/catalog"`
	Warehouse  string `json:"warehouse" title:"Warehouse" doc:"The warehouse to ask the catalog for: a name, a location or an ARN."`
	Prefix     string `json:"prefix" title:"Prefix" doc:"The part of the catalog's paths that follows /v1. Default: what the catalog gives for the warehouse."`
	Namespace  string `json:"namespace" title:"Namespace" doc:"The namespace for all tables, with dots between its levels. Default: each stream's namespace, or lighter if it has none."`
	Location   string `json:"location" title:"Location of new tables" doc:"A folder in a bucket, for a catalog that does not choose one itself, such as Glue." example:"s3://bucket/lake"`

	Token             string `json:"token" group:"catalog" secret:"true" title:"Token" doc:"A bearer token for the catalog."`
	ClientID          string `json:"client_id" group:"catalog" title:"OAuth client ID" doc:"For a catalog that takes OAuth client credentials."`
	ClientSecret      string `json:"client_secret" group:"catalog" secret:"true" title:"OAuth client secret" doc:"The secret of client_id."`
	TokenURL          string `json:"token_url" group:"catalog" title:"OAuth token URL" doc:"Where tokens are issued. Default: the catalog's /v1/oauth/tokens."`
	Scope             string `json:"scope" group:"catalog" default:"catalog" title:"OAuth scope" doc:"The scopes to ask for, with spaces between them."`
	SigningName       string `json:"signing_name" group:"catalog" title:"SigV4 signing name" doc:"Sign the catalog's requests with the AWS credentials, for this service: glue, s3tables or execute-api."`
	VendedCredentials bool   `json:"vended_credentials" group:"catalog" default:"true" title:"Use the catalog's storage credentials" doc:"Ask the catalog for credentials to each table's files, and use them if it gives any."`

	PartitionBy       map[string]string `json:"partition_by" title:"Partitioning" doc:"For a stream's name: COLUMN, day(COLUMN) or month(COLUMN), or several with commas between them."`
	Deletes           string            `json:"deletes" enum:"hard,soft" default:"hard" title:"Deletes" doc:"What a captured delete does to an upserted table: hard removes the row, soft keeps it and sets _ab_cdc_deleted_at."`
	Strict            bool              `json:"strict" default:"false" title:"Strict" doc:"Fail on a value that does not fit its column. Otherwise the row loads, and its _lighter_meta column keeps the original."`
	SnapshotRetention sdk.Duration      `json:"snapshot_retention" default:"24h" title:"Snapshot retention" doc:"How long one of Lighter's snapshots stays readable after the next has replaced it."`

	objstore.Cloud
}

// Validate checks what needs no catalog.
func (c *Config) Validate() error {
	ways := 0
	for _, credential := range []string{c.Token, c.ClientID, c.SigningName} {
		if credential != "" {
			ways++
		}
	}
	switch {
	case ways > 1:
		return protocol.Configf("the catalog takes one kind of credentials").WithHint(`set only one of "token", "client_id" and "signing_name"`)
	case (c.ClientID == "") != (c.ClientSecret == ""):
		return protocol.Configf(`"client_id" and "client_secret" must be given together`)
	case c.Location != "" && !table.IsInBucket(c.Location):
		return protocol.Configf(`"location" is neither in S3 nor in Google Cloud Storage`).WithHint(`write it like "s3://bucket/lake" or "gs://bucket/lake"`)
	case strings.Contains("."+c.Namespace+".", "..") && c.Namespace != "":
		return protocol.Configf(`"namespace" has an empty level`).WithHint(`write it like "sales" or "raw.sales"`)
	}
	for stream, text := range c.PartitionBy {
		if _, err := parsePartitioning(text); err != nil {
			return fmt.Errorf("partition_by of %q: %w", stream, err)
		}
	}
	return nil
}

func (c *Config) marksDeletes() bool { return c.Deletes == "soft" }

// awsHost is like glue.eu-west-1.amazonaws.com.
var awsHost = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\.([a-z]{2}(?:-[a-z]+)+-\d+)\.amazonaws\.com(?:\.cn)?$`)
})

func (c *Config) auth(ctx context.Context) (httpx.Auth, error) {
	switch {
	case c.Token != "":
		return httpx.Bearer(c.Token), nil
	case c.ClientID != "":
		tokenURL := cmp.Or(c.TokenURL, strings.TrimRight(c.CatalogURL, "/")+"/v1/oauth/tokens")
		return &httpx.OAuth2{TokenURL: tokenURL, ClientID: c.ClientID, ClientSecret: c.ClientSecret, Scopes: strings.Fields(c.Scope)}, nil
	case c.SigningName != "":
		if u, err := url.Parse(c.CatalogURL); err == nil && c.Region == "" {
			if match := awsHost().FindStringSubmatch(u.Hostname()); match != nil {
				c.Region = match[1]
			}
		}
		aws, err := objstore.AWS(ctx, c.Cloud)
		return rest.SigV4{Service: c.SigningName, Region: aws.Region, Credentials: aws.Credentials}, err
	}
	return nil, nil
}

// A destination is one warehouse of a catalog.
type destination struct {
	keeper.Keeper
	cfg     Config
	catalog *table.Catalog
	// warned holds the kinds of upkeep whose failure has been reported.
	warned sync.Map
}

func open(ctx context.Context, cfg Config) (*destination, error) {
	auth, err := cfg.auth(ctx)
	if err != nil {
		return nil, err
	}
	client, err := rest.Connect(ctx, rest.Options{
		URL: cfg.CatalogURL, Warehouse: cfg.Warehouse, Prefix: cfg.Prefix, Location: cfg.Location, Auth: auth, Vended: cfg.VendedCredentials,
	})
	if err != nil {
		return nil, err
	}
	d := &destination{cfg: cfg, catalog: &table.Catalog{Client: client, Storage: cfg.Cloud}}
	d.Keeper = keeper.New(d)
	return d, nil
}

// Identity implements [sdk.Identifier].
func (d *destination) Identity(context.Context) (protocol.Identity, error) {
	address := d.catalog.Address()
	if d.cfg.Namespace != "" {
		address += "/namespaces/" + url.PathEscape(d.cfg.Namespace)
	}
	return protocol.Identity{Address: address}, nil
}

// Check implements [sdk.Checker]. It tests the bucket too, if a table of ours or the config shows where that is.
func (d *destination) Check(ctx context.Context) error {
	if err := d.catalog.Check(ctx); err != nil {
		return err
	}
	names, err := d.catalog.SomeTables(ctx, d.homeNamespace())
	if err != nil {
		return err
	}
	for _, name := range names {
		if !strings.HasPrefix(name.Table, statePrefix) {
			continue
		}
		t, err := d.catalog.Load(ctx, name)
		if t != nil && err == nil {
			return t.CheckStorage(ctx)
		}
	}
	return d.checkWarehouseBucket(ctx)
}

func (d *destination) checkWarehouseBucket(ctx context.Context) error {
	location := cmp.Or(d.cfg.Location, d.cfg.Warehouse)
	hasS3Keys := strings.HasPrefix(location, "s3://") && d.cfg.AccessKeyID != "" && d.cfg.SigningName == ""
	hasGCSKeys := strings.HasPrefix(location, "gs://") && d.cfg.CredentialsJSON+d.cfg.AccessToken != ""
	if !hasS3Keys && !hasGCSKeys {
		return nil
	}
	store, folder, err := objstore.Open(ctx, location, objstore.Config{Cloud: d.cfg.Cloud})
	if err != nil {
		return err
	}
	return store.List(ctx, objstore.Join(folder, statePrefix), false, func(objstore.Object) error { return nil })
}

const (
	defaultNamespace = "lighter"
	statePrefix      = "lighter_state_"
	maxTableName     = 200
)

// homeNamespace has the tables of state, and those of streams with no namespace.
func (d *destination) homeNamespace() string { return cmp.Or(d.cfg.Namespace, defaultNamespace) }

func (d *destination) tableName(id protocol.StreamID) rest.Name {
	name := rest.Name{Namespace: d.homeNamespace(), Table: plainName(id.Name)}
	if d.cfg.Namespace == "" && id.Namespace != "" {
		name.Namespace = plainName(id.Namespace)
	}
	return name
}

func (d *destination) stateName(connection string) rest.Name {
	return rest.Name{Namespace: d.homeNamespace(), Table: statePrefix + plainName(connection+"_"+schema.Digest(connection)[:8])}
}

// plainName returns a name that every catalog takes: lower-case letters, digits and underscores, with
// none of those at either end. If that loses more than case and punctuation, a hash keeps it apart from others.
func plainName(name string) string {
	losesLetters := false
	plain := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' {
			return r
		}
		losesLetters = losesLetters || r > 0x7F
		return '_'
	}, strings.ToLower(name))
	trimmed := strings.Trim(plain, "_")
	if !losesLetters && trimmed == plain && plain != "" && len(plain) <= maxTableName {
		return plain
	}
	return strings.TrimPrefix(trimmed[:min(len(trimmed), maxTableName)]+"_"+schema.Digest(name)[:8], "_")
}
