package singer

import (
	"cmp"
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/protocol"
)

// Replication methods.
const (
	fullTable   = "FULL_TABLE"
	incremental = "INCREMENTAL"
	logBased    = "LOG_BASED"
)

// A catalog is a tap's streams. It is not changed once it is made.
type catalog struct {
	document object
	entries  []*entry
	byID     map[protocol.StreamID]*entry
	// byName has every name that a message or a bookmark may give a stream.
	byName map[string][]*entry
}

// An entry is one stream of a tap's catalog.
type entry struct {
	object
	// id is the name that the runner knows it by, and tapID its tap_stream_id.
	id    protocol.StreamID
	tapID string
	// meta is the stream's metadata, and fields that of its top-level fields.
	meta   object
	fields map[string]object
	// nested is the rest of the metadata list.
	nested []object
}

func newCatalog(document object, d *descriptor) (*catalog, error) {
	c := &catalog{document: document, byID: map[protocol.StreamID]*entry{}, byName: map[string][]*entry{}}
	tapIDs, streams, ids := map[string]bool{}, map[string]int{}, map[protocol.StreamID]int{}
	for _, o := range slices.Concat(d.Streams, decode[[]object](document.get("streams"))) {
		e := newEntry(o, d)
		if e.tapID == "" {
			return nil, protocol.Configf("its catalog has an entry with neither tap_stream_id nor stream")
		}
		if !tapIDs[e.tapID] {
			c.entries, tapIDs[e.tapID] = append(c.entries, e), true
			streams[e.text("stream")]++
			ids[e.id]++
		}
	}
	for _, e := range c.entries {
		if ids[e.id] > 1 {
			e.id = protocol.StreamID{Name: e.tapID}
		}
		c.byID[e.id], c.byName[e.tapID] = e, []*entry{e}
		stream := e.text("stream")
		for _, name := range []string{stream, e.text("stream_alias"), e.id.Namespace + "_" + stream} {
			if name != "" && !tapIDs[name] && !slices.Contains(c.byName[name], e) {
				c.byName[name] = append(c.byName[name], e)
			}
		}
		// A database tap finds a table by table_name and labels its messages with
		// stream, so this tells apart the tables of one name in two schemas.
		if streams[stream] > 1 && e.text("table_name") != "" {
			e.object = e.with("stream", e.tapID)
		}
	}
	return c, nil
}

func newEntry(o object, d *descriptor) *entry {
	e := &entry{tapID: cmp.Or(o.text("tap_stream_id"), o.text("stream")), fields: map[string]object{}}
	e.object = o.with("tap_stream_id", e.tapID).with("stream", cmp.Or(o.text("stream"), e.tapID))
	for _, item := range decode[[]object](o.get("metadata")) {
		switch breadcrumb := item.texts("breadcrumb"); {
		case len(breadcrumb) == 0:
			e.meta = item.child("metadata")
		case len(breadcrumb) == 2 && breadcrumb[0] == "properties":
			e.fields[breadcrumb[1]] = item.child("metadata")
		default:
			e.nested = append(e.nested, item)
		}
	}
	for _, m := range d.Metadata {
		if matches, _ := path.Match(m.key, e.tapID); matches { // the glob was checked
			e.meta = merge(e.meta, parseObject(m.value))
		}
	}
	e.id.Name = e.text("stream")
	e.id.Namespace = cmp.Or(e.meta.text("schema-name"), e.meta.text("database-name"), o.text("database_name"))
	if e.id.Namespace != "" {
		e.id.Name = cmp.Or(o.text("table_name"), e.id.Name)
	}
	return e
}

// forced returns the method that the tap insists on, or "".
func (e *entry) forced() string {
	const key = "forced-replication-method"
	return strings.ToUpper(cmp.Or(e.meta.text(key), e.meta.child(key).text("replication-method")))
}

// method returns the method that is forced or suggested, or "".
func (e *entry) method() string {
	return strings.ToUpper(cmp.Or(e.forced(), e.meta.text("replication-method"), e.text("replication_method")))
}

func (e *entry) cursor() string {
	key := cmp.Or(e.meta.text("replication-key"), e.text("replication_key"))
	if valid := e.meta.texts("valid-replication-keys"); key == "" && len(valid) == 1 && e.method() != fullTable {
		return valid[0]
	}
	return key
}

// stream returns the entry as a source declares it.
func (e *entry) stream(resumes bool) protocol.Stream {
	s := protocol.Stream{Name: e.id.Name, Namespace: e.id.Namespace, JSONSchema: e.schema(), SupportedSyncModes: []protocol.SyncMode{protocol.FullRefresh}}
	for _, key := range [][]string{e.meta.texts("table-key-properties"), e.meta.texts("view-key-properties"), e.texts("key_properties")} {
		if s.SourceDefinedKey == nil {
			for _, field := range key {
				s.SourceDefinedKey = append(s.SourceDefinedKey, []string{field})
			}
		}
	}
	if !resumes || e.forced() == fullTable {
		return s
	}
	s.SupportedSyncModes, s.GlobalState = append(s.SupportedSyncModes, protocol.Incremental), true
	if e.forced() == logBased {
		// A full refresh would read the slot too, perhaps beside another worker, and keep no bookmark.
		s.SupportedSyncModes = []protocol.SyncMode{protocol.Incremental}
	}
	s.SourceDefinedCursor = e.method() == logBased || e.forced() == incremental || e.method() == incremental && e.cursor() == "" && !e.has("table_name")
	if cursor := e.cursor(); cursor != "" && e.method() != logBased {
		s.DefaultCursorField = []string{cursor}
	}
	return s
}

func (e *entry) schema() json.RawMessage {
	schema := parseObject(modernize(e.get("schema"), 0)).without("selected", "inclusion")
	var properties object
	for _, m := range schema.child("properties") {
		if cmp.Or(e.fields[m.key].text("inclusion"), parseObject(m.value).text("inclusion")) != "unsupported" {
			properties = append(properties, member{m.key, plainTimestamp(m.value)})
		}
	}
	if e.method() == logBased {
		properties = properties.without(fieldDeletedAt).with(protocol.FieldCDCDeletedAt, timestampSchema)
	}
	return schema.with("type", "object").with("properties", properties).raw()
}

func (c *catalog) discovered(resumes bool) *protocol.Catalog {
	discovered := &protocol.Catalog{}
	for _, e := range c.entries {
		if e.meta.text("inclusion") != "unsupported" {
			discovered.Streams = append(discovered.Streams, e.stream(resumes))
		}
	}
	return discovered
}

// ancestors returns the streams whose records the tap goes through to reach e's.
func (c *catalog) ancestors(e *entry) (all []*entry) {
	for {
		parents := c.byName[e.meta.text("parent-tap-stream-id")]
		if len(parents) != 1 || slices.Contains(all, parents[0]) {
			return all
		}
		e = parents[0]
		all = append(all, e)
	}
}
