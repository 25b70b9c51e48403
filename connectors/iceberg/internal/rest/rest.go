// Package rest is a client of Iceberg's REST catalog.
//
// iceberg-go has one too, but that brings a query engine with it, which would
// double the runner's size and be set up at each of its starts.
package rest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/apache/iceberg-go"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/connectors/sdk/httpx"
	"github.com/lighterdata/lighter/protocol"
)

// maxMetadata is the largest answer that is read.
const maxMetadata = 64 << 20

// Options say how to reach a catalog.
type Options struct {
	// URL is the part before /v1.
	URL       string
	Warehouse string
	// Prefix takes the place of the one that the catalog gives.
	Prefix string
	// Location, if set, is the folder under which new tables are made.
	Location string
	Auth     httpx.Auth
	// Vended asks the catalog for credentials to each table's files.
	Vended bool
}

// A Client is safe for concurrent use.
type Client struct {
	http    *httpx.Client
	options Options
	// root is the escaped path of all requests but the first.
	root string
}

// A Name is that of a table. Dots separate the levels of its namespace.
type Name struct {
	Namespace string `json:"namespace"`
	Table     string `json:"table"`
}

func (n Name) String() string { return n.Namespace + "." + n.Table }

// Connect fetches the catalog's settings for the warehouse.
func Connect(ctx context.Context, o Options) (*Client, error) {
	client, err := httpx.New(httpx.Options{
		Name: "catalog", BaseURL: o.URL, Auth: o.Auth, MaxBody: maxMetadata,
		Limits: httpx.Limits{Tries: 3, Timeout: sdk.Duration(2 * time.Minute)},
	})
	if err != nil {
		return nil, fmt.Errorf("catalog_url: %w", err)
	}
	query := url.Values{}
	if o.Warehouse != "" {
		query.Set("warehouse", o.Warehouse)
	}
	resp, err := client.Do(ctx, httpx.Request{URL: client.URL("v1/config", query), Name: "ask the catalog for its settings"})
	if err != nil {
		return nil, explainMissing(err)
	}
	var settings struct{ Defaults, Overrides map[string]string }
	if err := resp.JSON(&settings); err != nil {
		return nil, err
	}
	prefix := cmp.Or(o.Prefix, settings.Overrides["prefix"], settings.Defaults["prefix"])
	return &Client{http: client, options: o, root: strings.TrimRight("v1/"+strings.Trim(prefix, "/"), "/")}, nil
}

// explainMissing words the refusal of a request that names only the warehouse. Some catalogs give that the status 500.
func explainMissing(err error) error {
	status := httpx.StatusOf(err)
	isMissing := status == http.StatusNotFound || status == http.StatusBadRequest ||
		status == http.StatusInternalServerError && strings.Contains(err.Error(), "not found")
	if !isMissing {
		return err
	}
	return &protocol.Failure{
		Kind: protocol.ConfigError, Message: "there is no such catalog or warehouse", Err: err,
		Hint: `check "catalog_url", which ends before /v1, and "warehouse"; a catalog that ignores the warehouse needs its name as "prefix"`,
	}
}

// Address tells the warehouse from all others. It has no credentials.
func (c *Client) Address() string {
	if c.root == "v1" && c.options.Warehouse != "" {
		return c.http.Address() + "/v1/" + url.PathEscape(c.options.Warehouse)
	}
	return c.http.Address() + "/" + c.root
}

// Check makes a request that needs the warehouse and the credentials.
func (c *Client) Check(ctx context.Context) error {
	_, err := c.http.Do(ctx, httpx.Request{URL: c.http.URL(c.root+"/namespaces", nil), Name: "list the catalog's namespaces"})
	return explainMissing(err)
}

func tablesPath(namespace string) string {
	return "namespaces/" + url.PathEscape(strings.ReplaceAll(namespace, ".", "\x1f")) + "/tables"
}

func tablePath(n Name) string { return tablesPath(n.Namespace) + "/" + url.PathEscape(n.Table) }

// call sends req to the path, with body unless that is nil, and decodes the answer into result.
func (c *Client) call(ctx context.Context, req httpx.Request, path string, body, result any) (err error) {
	req.URL = c.http.URL(c.root+"/"+path, nil)
	if body != nil {
		req.Method = http.MethodPost
		req.Body, err = protocol.Marshal(body)
		if err != nil {
			return err
		}
	}
	resp, err := c.http.Do(ctx, req)
	if err != nil || result == nil {
		return explainBadNamespace(err)
	}
	return resp.JSON(result)
}

// explainBadNamespace words the refusal of a namespace's name, which SeaweedFS gives the status 500. It returns nil for nil.
func explainBadNamespace(err error) error {
	if httpx.StatusOf(err) != http.StatusInternalServerError || !strings.Contains(err.Error(), "namespace name") {
		return err
	}
	return &protocol.Failure{
		Kind: protocol.ConfigError, Message: "the catalog does not take the namespace's name", Err: err,
		Hint: `give "namespace" only lower-case letters, digits and underscores, with dots between its levels`,
	}
}

// tableRequest is one whose answer may have credentials.
func (c *Client) tableRequest(verb string, n Name) httpx.Request {
	req := httpx.Request{Name: fmt.Sprintf("%s table %q", verb, n)}
	if c.options.Vended {
		req.Header = http.Header{"X-Iceberg-Access-Delegation": {"vended-credentials"}}
	}
	return req
}

// SomeTables returns the first page of a namespace's tables, and none if it does not exist.
func (c *Client) SomeTables(ctx context.Context, namespace string) ([]Name, error) {
	var page struct{ Identifiers []struct{ Name string } }
	err := c.call(ctx, httpx.Request{Name: fmt.Sprintf("list the tables of %q", namespace)}, tablesPath(namespace), nil, &page)
	if httpx.StatusOf(err) == http.StatusNotFound {
		return nil, nil
	}
	var names []Name
	for _, id := range page.Identifiers {
		names = append(names, Name{namespace, id.Name})
	}
	return names, err
}

// Load returns nil if there is no such table.
func (c *Client) Load(ctx context.Context, n Name) (*Table, error) {
	t := &Table{}
	err := c.call(ctx, c.tableRequest("load", n), tablePath(n), nil, t)
	if httpx.StatusOf(err) == http.StatusNotFound {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if !c.options.Vended {
		t.Config, t.Credentials = nil, nil
	}
	return t, t.Metadata.check(n)
}

// Create makes a table of format version 2, and its namespace. It succeeds if the name is taken. The catalog gives the fields new ids.
func (c *Client) Create(ctx context.Context, n Name, schema *iceberg.Schema, spec iceberg.PartitionSpec, properties map[string]string) error {
	if err := c.createNamespace(ctx, strings.Split(n.Namespace, ".")); err != nil {
		return err
	}
	properties["format-version"] = "2"
	body := object{"name": n.Table, "schema": schema, "partition-spec": spec, "stage-create": false, "properties": properties}
	if c.options.Location != "" {
		body["location"] = strings.TrimRight(c.options.Location, "/") + "/" + n.Namespace + "/" + n.Table
	}
	err := c.call(ctx, c.tableRequest("create", n), tablesPath(n.Namespace), body, nil)
	if httpx.StatusOf(err) == http.StatusBadRequest && strings.Contains(strings.ToLower(err.Error()), "location") {
		return &protocol.Failure{Kind: protocol.ConfigError, Err: err, Hint: `set "location" to a folder for new tables, such as s3://bucket/lake`}
	}
	return unlessTaken(err)
}

// createNamespace looks first, since a user who may not create a namespace may have one.
func (c *Client) createNamespace(ctx context.Context, levels []string) error {
	name := strings.Join(levels, ".")
	path := strings.TrimSuffix(tablesPath(name), "/tables")
	err := c.call(ctx, httpx.Request{Name: fmt.Sprintf("look for namespace %q", name)}, path, nil, nil)
	if httpx.StatusOf(err) != http.StatusNotFound {
		return err
	}
	if len(levels) > 1 {
		if err := c.createNamespace(ctx, levels[:len(levels)-1]); err != nil {
			return err
		}
	}
	body := object{"namespace": levels, "properties": object{}}
	return unlessTaken(c.call(ctx, httpx.Request{Name: fmt.Sprintf("create namespace %q", name)}, "namespaces", body, nil))
}

func unlessTaken(err error) error {
	if httpx.StatusOf(err) == http.StatusConflict {
		return nil
	}
	return err
}

// Commit sends a commit once, and returns the table's new metadata.
func (c *Client) Commit(ctx context.Context, n Name, commit *Commit) (*Metadata, error) {
	body := object{
		"identifier":   object{"namespace": strings.Split(n.Namespace, "."), "name": n.Table},
		"requirements": commit.requirements,
		"updates":      commit.updates,
	}
	var t Table
	err := c.call(ctx, httpx.Request{Name: fmt.Sprintf("commit to table %q", n), Once: true}, tablePath(n), body, &t)
	if httpx.StatusOf(err) == http.StatusConflict {
		return nil, &protocol.Failure{Kind: protocol.TransientError, Err: err, Hint: "another writer keeps changing the table; run again"}
	}
	if err != nil {
		return nil, err
	}
	return t.Metadata, t.Metadata.check(n)
}

// MayRetry reports whether a commit that failed met another one, or may have taken effect. In both cases the table must be loaded again.
func MayRetry(err error) bool {
	return !errors.Is(err, context.Canceled) && (protocol.AsFailure(err).Kind != protocol.ConfigError || httpx.StatusOf(err) == 0)
}
