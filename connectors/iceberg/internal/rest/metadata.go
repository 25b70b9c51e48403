package rest

import (
	"maps"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/lighterdata/lighter/protocol"
)

// A Table is the catalog's answer about one.
type Table struct {
	MetadataLocation string            `json:"metadata-location"`
	Metadata         *Metadata         `json:"metadata"`
	Config           map[string]string `json:"config"`
	Credentials      []struct {
		Prefix string            `json:"prefix"`
		Config map[string]string `json:"config"`
	} `json:"storage-credentials"`
}

// StorageSettings returns what the catalog says about reaching a file: the table's config, under the credentials with the longest prefix.
func (t *Table) StorageSettings(url string) map[string]string {
	var credentials map[string]string
	longest := -1
	for _, c := range t.Credentials {
		if strings.HasPrefix(url, c.Prefix) && len(c.Prefix) > longest {
			credentials, longest = c.Config, len(c.Prefix)
		}
	}
	settings := map[string]string{}
	maps.Copy(settings, t.Config)
	maps.Copy(settings, credentials)
	return settings
}

// Metadata is the part of a table's metadata that a load needs.
type Metadata struct {
	FormatVersion   int                     `json:"format-version"`
	UUID            string                  `json:"table-uuid"`
	Location        string                  `json:"location"`
	LastSequence    int64                   `json:"last-sequence-number"`
	LastUpdated     int64                   `json:"last-updated-ms"`
	LastColumnID    int                     `json:"last-column-id"`
	Schemas         []*iceberg.Schema       `json:"schemas"`
	CurrentSchemaID int                     `json:"current-schema-id"`
	Specs           []iceberg.PartitionSpec `json:"partition-specs"`
	DefaultSpecID   int                     `json:"default-spec-id"`
	LastPartitionID int                     `json:"last-partition-id"`
	SortOrders      []SortOrder             `json:"sort-orders"`
	Properties      map[string]string       `json:"properties"`
	CurrentID       int64                   `json:"current-snapshot-id"`
	Snapshots       []*Snapshot             `json:"snapshots"`
	Refs            map[string]Ref          `json:"refs"`
}

// A SortOrder is one that the table has had.
type SortOrder struct {
	Fields []struct {
		SourceID int `json:"source-id"`
	} `json:"fields"`
}

// A Ref is a branch or a tag.
type Ref struct {
	SnapshotID     int64  `json:"snapshot-id"`
	MinSnapshots   *int   `json:"min-snapshots-to-keep"`
	MaxSnapshotAge *int64 `json:"max-snapshot-age-ms"`
}

// A Snapshot is one state of a table's rows.
type Snapshot struct {
	ID           int64             `json:"snapshot-id"`
	ParentID     *int64            `json:"parent-snapshot-id,omitempty"`
	Sequence     int64             `json:"sequence-number"`
	Timestamp    int64             `json:"timestamp-ms"`
	ManifestList string            `json:"manifest-list"`
	Summary      map[string]string `json:"summary"`
	SchemaID     int               `json:"schema-id"`
}

func (m *Metadata) check(n Name) error {
	if m == nil || m.FormatVersion > 1 && (m.Schema() == nil || m.Spec(m.DefaultSpecID) == nil) {
		return &protocol.Failure{Kind: protocol.SystemError, Message: "the catalog's answer lacks the metadata of table " + n.String()}
	}
	return nil
}

// Schema returns the current one.
func (m *Metadata) Schema() *iceberg.Schema {
	return find(m.Schemas, func(s *iceberg.Schema) bool { return s.ID == m.CurrentSchemaID })
}

// Spec returns nil if the table has no partition spec with that id.
func (m *Metadata) Spec(id int) *iceberg.PartitionSpec {
	for i := range m.Specs {
		if m.Specs[i].ID() == id {
			return &m.Specs[i]
		}
	}
	return nil
}

// Snapshot returns nil if the table has no snapshot with that id.
func (m *Metadata) Snapshot(id int64) *Snapshot {
	return find(m.Snapshots, func(s *Snapshot) bool { return s.ID == id })
}

// Current returns the snapshot that readers see, or nil.
func (m *Metadata) Current() *Snapshot { return m.Snapshot(m.CurrentID) }

func find[T any](list []*T, match func(*T) bool) *T {
	if i := slices.IndexFunc(list, match); i >= 0 {
		return list[i]
	}
	return nil
}
