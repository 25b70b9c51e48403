package protocol

import (
	"encoding/json"
	"slices"
)

// A Spec answers the spec command.
type Spec struct {
	// ConnectionSpecification is the JSON Schema of the connector's config.
	ConnectionSpecification json.RawMessage   `json:"connectionSpecification"`
	DocumentationURL        string            `json:"documentationUrl,omitempty"`
	ChangelogURL            string            `json:"changelogUrl,omitempty"`
	ProtocolVersion         string            `json:"protocol_version,omitempty"`
	DestinationModes        []DestinationMode `json:"supported_destination_sync_modes,omitempty"`
	SupportsIncremental     *bool             `json:"supportsIncremental,omitempty"`
	SupportsNormalization   *bool             `json:"supportsNormalization,omitempty"`
	SupportsDBT             *bool             `json:"supportsDBT,omitempty"`
	AdvancedAuth            json.RawMessage   `json:"advanced_auth,omitempty"`
	AuthSpecification       json.RawMessage   `json:"authSpecification,omitempty"`
	Lighter                 *SpecExtension    `json:"lighter,omitempty"`
	Extra                   Extra             `json:",embed"`
}

// ExtensionVersion is the version of the extensions that this package speaks.
const ExtensionVersion = 1

// Role says which end of a sync a connector is.
type Role string

// The roles.
const (
	RoleSource      Role = "source"
	RoleDestination Role = "destination"
)

// A SpecExtension advertises what a connector can do beyond Airbyte's protocol.
type SpecExtension struct {
	Version  int       `json:"version"`
	Name     string    `json:"name,omitempty"`
	Role     Role      `json:"role,omitempty"`
	Features []Feature `json:"features"`
}

// Has reports whether the connector advertises f.
func (s *Spec) Has(f Feature) bool {
	return s.Lighter != nil && slices.Contains(s.Lighter.Features, f)
}

// A Feature is one optional extension.
type Feature string

// Features of either role.
const (
	// FeatureSession: the session command takes each [Request] on stdin, so one
	// process serves a whole sync and no config touches a disk.
	FeatureSession Feature = "session"
	// FeatureStreamStatus: a source reads one stream at a time unless its state
	// is GLOBAL, and ends each with a status that nothing follows. A destination
	// takes COMPLETE or INCOMPLETE for a stream while others go on.
	FeatureStreamStatus Feature = "stream_status"
	// FeatureRows: a source can send records in frames, and a destination takes them; see package row.
	// A source sends them only under [CatalogOptions.Rows].
	FeatureRows Feature = "rows"
	// FeatureSplits: a source can read a stream as several [Split]s, and a destination can gather those in a [Stage].
	FeatureSplits Feature = "splits"
	// FeatureDigest: it answers [CommandDigest], and honours [StreamOptions.Buckets].
	FeatureDigest Feature = "digest"
)

// Features of a source.
const (
	// FeatureSelect: only the columns in the configured schema are read.
	FeatureSelect Feature = "select"
	// FeatureWhere: [StreamOptions.Where] is honoured.
	FeatureWhere Feature = "where"
	// FeatureSQL: [Request.Queries] and [StreamOptions.SQL] are honoured.
	FeatureSQL Feature = "sql"
	// FeatureRange: [StreamOptions.Range] is honoured.
	FeatureRange Feature = "range"
	// FeatureRelease: [CommandRelease] frees what the source keeps for a connection.
	FeatureRelease Feature = "release"
	// FeatureOverlaps: it answers [CommandOverlaps].
	FeatureOverlaps Feature = "overlaps"
	// FeatureFollow: it honours [CatalogOptions.Follow], and takes [CommandConfirm] and [CommandFinish] during a read.
	FeatureFollow Feature = "follow"
	// FeatureForgets: it ceases to show records that still count, so a copy of it is an archive.
	FeatureForgets Feature = "forgets"
	// FeatureKeyedState: its state has digests of secrets, so each incremental stream gets a [Protection.FilterKey].
	FeatureKeyedState Feature = "keyed_state"
)

// Features of a destination.
const (
	// FeatureCheckpoints: it commits each [Checkpoint] with the rows it covers.
	FeatureCheckpoints Feature = "checkpoints"
	// FeatureOwnership: it refuses to replace or alter what the connection did not write.
	FeatureOwnership Feature = "ownership"
	// FeatureInspect: it answers [CommandInspect].
	FeatureInspect Feature = "inspect"
	// FeatureHistory: it honours [StreamOptions.KeepHistory].
	FeatureHistory Feature = "history"
	// FeatureVersions: it honours [StreamOptions.Versions].
	FeatureVersions Feature = "versions"
	// FeatureReadBack: it answers [CommandRead] as a source does, with the rows that it holds for
	// each stream of the catalog that would write them. A flagged row has its changes in its meta.
	FeatureReadBack Feature = "read_back"
	// FeatureEvolve: it follows each [Evolution] in a write.
	FeatureEvolve Feature = "evolve"
	// FeatureExec: [CommandExec] runs SQL inside it.
	FeatureExec Feature = "exec"
	// FeatureUnchanged: it honours [RecordMeta.Unchanged].
	FeatureUnchanged Feature = "unchanged"
	// FeatureRemove: it honours [RecordMeta.Remove].
	FeatureRemove Feature = "remove"
	// FeatureSendsOnce: each record has an effect that cannot be undone, such as
	// a message, so a full refresh is never chosen for it automatically.
	FeatureSendsOnce Feature = "sends_once"
	// FeatureUnsureUpsert: it takes [AppendDedup], but may only insert, so that mode is never chosen for it automatically.
	FeatureUnsureUpsert Feature = "unsure_upsert"
	// FeatureOneWriter: only one process at a time can write to it, so workers do not share a stream.
	FeatureOneWriter Feature = "one_writer"
	// FeatureCostlyCommits: each commit leaves something behind, such as a file, so a followed log commits seldom.
	FeatureCostlyCommits Feature = "costly_commits"
)

// Keywords of a config schema beyond JSON Schema's own.
const (
	// KeywordSecret marks a value to mask and to encrypt.
	KeywordSecret = "airbyte_secret"
	// KeywordPath marks a string that may be a local path. Its value is a [PathAccess].
	KeywordPath = "lighter_path"
)

// PathAccess says what a connector does with a path in its config, and so what
// the runner mounts for it.
type PathAccess string

// The kinds of access to a path.
const (
	// PathRead reads a file, a folder or the matches of a glob.
	PathRead PathAccess = "read"
	// PathWrite writes inside a folder, which is created if missing.
	PathWrite PathAccess = "write"
	// PathBeside writes the file and others beside it, as SQLite does even to read.
	PathBeside PathAccess = "beside"
)
