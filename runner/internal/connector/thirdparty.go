package connector

import (
	"bytes"
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/launch"
)

// generationsSince holds Airbyte's destinations that replace data by generation,
// each with a version that its registry lists as doing so. A spec does not tell.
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
func (c *Connector) HonoursGenerations() bool {
	if c.Spec.Lighter != nil {
		return true
	}
	ref := c.Endpoint.Ref
	since, known := generationsSince[ref.Name()]
	if !known || ref.Kind != launch.Image || path.Base(path.Dir(ref.Target)) != "airbyte" {
		return false
	}
	image, _, _ := strings.Cut(path.Base(ref.Target), "@")
	_, tag, _ := strings.Cut(image, ":")
	return tag == "latest" || path.Base(ref.Target) == ref.Name() || semver.Compare("v"+tag, since) >= 0
}

// MovesLog reports whether the source is a third party's and follows a change
// log. Such a source acknowledges the log as it reads, and with no state it moves
// its replication slot to the present, whichever streams it is asked for.
func (c *Connector) MovesLog(catalog *protocol.Catalog) bool {
	return c.Spec.Lighter == nil && HasChangeLog(catalog)
}

// HasChangeLog reports whether a stream of the catalog has the columns of change data capture.
func HasChangeLog(catalog *protocol.Catalog) bool {
	return slices.ContainsFunc(catalog.Streams, func(s protocol.Stream) bool {
		return bytes.Contains(s.JSONSchema, []byte(`"`+protocol.FieldCDCPrefix))
	})
}

// CannotPreview is the refusal of a read that is to change nothing, from a source that [Connector.MovesLog].
func (c *Connector) CannotPreview() error {
	return protocol.Configf("%s follows a change log, and any read may move its replication slot past changes that are not loaded yet", c).
		WithHint("nothing was read. See what a run would do with `runner plan`, or read with a config that does not use change data capture")
}

// WriteNothing runs a write whose streams are all complete with no record, which empties those in mode overwrite.
func (c *Client) WriteNothing(ctx context.Context, catalog *protocol.ConfiguredCatalog) error {
	call, err := c.Write(ctx, catalog)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, call.Stop)()
	go func() {
		defer call.Stdin.Close()
		for _, s := range catalog.Streams {
			line, _ := protocol.Encode(protocol.StatusMessage(s.Stream.ID(), protocol.StatusComplete)) // it always encodes
			_, _ = call.Stdin.Write(line)                                                              // a destination that has gone says why itself
		}
	}()
	for {
		line, err := call.Lines.Next()
		if err != nil {
			call.Discard()
			return errors.Join(call.Wait(), context.Cause(ctx))
		}
		_, _ = call.Handle(line) // it notes failures, and there is no state to confirm
	}
}
