package rest

import (
	"crypto/rand"
	"encoding/binary"
	"time"

	"github.com/apache/iceberg-go"
)

const (
	mainBranch = "main"
	// lastAdded stands for the id of the schema or spec that the same commit adds.
	lastAdded = -1
)

type object = map[string]any

// A Commit is a list of updates that take effect together, and only if readers still see the snapshot that it started from.
type Commit struct {
	base                  *Metadata
	requirements, updates []object
}

// NewCommit starts from the table as it is.
func (m *Metadata) NewCommit() *Commit {
	c := &Commit{base: m}
	var current *int64
	if m.Current() != nil {
		current = &m.CurrentID
	}
	c.requirements = []object{
		{"type": "assert-table-uuid", "uuid": m.UUID},
		{"type": "assert-ref-snapshot-id", "ref": mainBranch, "snapshot-id": current},
	}
	return c
}

// NextSnapshot returns a child of the current snapshot, which has yet to get its manifest list and summary.
func (m *Metadata) NextSnapshot() *Snapshot {
	var random [8]byte
	_, _ = rand.Read(random[:]) // it never fails
	s := &Snapshot{
		ID:        int64(binary.BigEndian.Uint64(random[:]) >> 1),
		Sequence:  m.LastSequence + 1,
		Timestamp: max(time.Now().UnixMilli(), m.LastUpdated+1), // catalogs refuse one from before their last change
		SchemaID:  m.CurrentSchemaID,
	}
	if m.Current() != nil {
		s.ParentID = new(m.CurrentID)
	}
	return s
}

// Empty reports whether the commit would change nothing.
func (c *Commit) Empty() bool { return len(c.updates) == 0 }

func (c *Commit) assert(kind, key string, value int) {
	c.requirements = append(c.requirements, object{"type": kind, key: value})
}

// SetSchema makes the schema the current one, and returns it with the id that the catalog will give it.
func (c *Commit) SetSchema(schema *iceberg.Schema) *iceberg.Schema {
	if c.base.Schema().Equals(schema) {
		return c.base.Schema()
	}
	c.assert("assert-current-schema-id", "current-schema-id", c.base.CurrentSchemaID)
	c.assert("assert-last-assigned-field-id", "last-assigned-field-id", c.base.LastColumnID)
	id := 0
	for _, known := range c.base.Schemas {
		if known.Equals(schema) {
			c.updates = append(c.updates, object{"action": "set-current-schema", "schema-id": known.ID})
			return known
		}
		id = max(id, known.ID+1)
	}
	added := iceberg.NewSchema(id, schema.Fields()...)
	c.updates = append(c.updates,
		object{"action": "add-schema", "schema": added, "last-column-id": max(c.base.LastColumnID, added.HighestFieldID())},
		object{"action": "set-current-schema", "schema-id": lastAdded})
	return added
}

// SetSpec makes the spec the default one, and returns it with the id that the catalog will give it. It comes after [Commit.SetSchema].
func (c *Commit) SetSpec(spec iceberg.PartitionSpec) iceberg.PartitionSpec {
	if current := c.base.Spec(c.base.DefaultSpecID); current.CompatibleWith(&spec) {
		return *current
	}
	c.assert("assert-default-spec-id", "default-spec-id", c.base.DefaultSpecID)
	id := 0
	for _, known := range c.base.Specs {
		if known.CompatibleWith(&spec) {
			c.updates = append(c.updates, object{"action": "set-default-spec", "spec-id": known.ID()})
			return known
		}
		id = max(id, known.ID()+1)
	}
	var fields []iceberg.PartitionField
	for _, f := range spec.Fields() {
		fields = append(fields, f)
	}
	added := iceberg.NewPartitionSpecID(id, fields...)
	c.updates = append(c.updates, object{"action": "add-spec", "spec": added}, object{"action": "set-default-spec", "spec-id": lastAdded})
	return added
}

// AddSnapshot makes the snapshot the one that readers see.
func (c *Commit) AddSnapshot(s *Snapshot) {
	branch := object{"action": "set-snapshot-ref", "ref-name": mainBranch, "type": "branch", "snapshot-id": s.ID}
	former := c.base.Refs[mainBranch] // the update replaces its settings
	if former.MinSnapshots != nil {
		branch["min-snapshots-to-keep"] = former.MinSnapshots
	}
	if former.MaxSnapshotAge != nil {
		branch["max-snapshot-age-ms"] = former.MaxSnapshotAge
	}
	c.updates = append(c.updates, object{"action": "add-snapshot", "snapshot": s}, branch)
}

// RemoveSnapshots takes them out of the metadata, and leaves their files.
func (c *Commit) RemoveSnapshots(snapshots []*Snapshot) {
	for _, s := range snapshots { // some catalogs take one in each update
		c.updates = append(c.updates, object{"action": "remove-snapshots", "snapshot-ids": []int64{s.ID}})
	}
}

// SetProperties sets those that differ, and removes those whose value is empty.
func (c *Commit) SetProperties(properties map[string]string) {
	for key, value := range properties {
		switch value {
		case c.base.Properties[key]:
		case "":
			c.updates = append(c.updates, object{"action": "remove-properties", "removals": []string{key}})
		default:
			c.updates = append(c.updates, object{"action": "set-properties", "updates": object{key: value}})
		}
	}
}
