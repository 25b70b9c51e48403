package index

import (
	"cmp"
	"encoding/json"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/distribution/reference"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/launch"
)

var airbyteRegistry = list{
	document: document{title: "Airbyte's registry", home: "https://connectors.airbyte.com/files/registries/v0", path: "oss_registry.json"},
	parse:    parseRegistry,
	has:      func(e Entry) bool { return e.Origin == Airbyte },
}

// An entry cannot ask for more than these.
const (
	mostSilence = 48 * time.Hour
	mostMemory  = 16 << 30
)

// A registryEntry is the part of Airbyte's ConnectorRegistryV0 that is read. Nothing else in an entry has any effect.
type registryEntry struct {
	Name, DockerRepository, DockerImageTag  string
	DocumentationURL, License, SupportLevel string
	Tombstone, SupportsRefreshes            bool
	MaxSecondsBetweenMessages               float64

	Spec             struct{ ConnectionSpecification json.RawMessage }
	SuggestedStreams struct{ Streams []string }
	Releases         struct {
		BreakingChanges map[string]struct{ Message, MigrationDocumentationURL string }
	}
	ResourceRequirements struct {
		Default     resources
		JobSpecific []struct{ ResourceRequirements resources }
	}
}

type resources struct {
	MemoryLimit   string `json:"memory_limit"`
	MemoryRequest string `json:"memory_request"`
}

// parseRegistry passes over an entry that it cannot use, so that one does not hide all others.
func parseRegistry(raw []byte) ([]Entry, error) {
	var registry struct {
		Version               float64
		Sources, Destinations []json.RawMessage
	}
	if err := decode(raw, &registry); err != nil {
		return nil, err
	}
	entries := append(registryEntries(registry.Sources, protocol.RoleSource), registryEntries(registry.Destinations, protocol.RoleDestination)...)
	if registry.Version > 0 || len(entries) == 0 {
		return nil, errUnknownFormat
	}
	return entries, nil
}

func registryEntries(listed []json.RawMessage, role protocol.Role) []Entry {
	var entries []Entry
	for _, raw := range listed {
		var r registryEntry
		_ = json.Unmarshal(raw, &r) // a field of another type is left unset, and the others are still read
		if !r.Tombstone && r.namesAnImage() {
			entries = append(entries, r.entry(role))
		}
	}
	slices.SortStableFunc(entries, func(a, b Entry) int { return cmp.Compare(a.Name, b.Name) })
	return entries
}

// namesAnImage reports whether it gives a tagged image of somebody's, which is none that is built on this machine.
func (r *registryEntry) namesAnImage() bool {
	parsed, err := reference.Parse(r.DockerRepository + ":" + r.DockerImageTag)
	tagged, isTagged := parsed.(reference.NamedTagged)
	if err != nil || !isTagged || tagged.Tag() != r.DockerImageTag {
		return false
	}
	return strings.Contains(r.DockerRepository, "/") && !strings.HasPrefix(r.DockerRepository, launch.LocalRegistry)
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

func (r *registryEntry) entry(role protocol.Role) Entry {
	e := Entry{
		Name:              path.Base(r.DockerRepository),
		Origin:            Airbyte,
		Role:              role,
		Title:             r.Name,
		Image:             r.DockerRepository,
		Version:           r.DockerImageTag,
		Licence:           r.License,
		Support:           r.SupportLevel,
		Docs:              r.DocumentationURL,
		SuggestedStreams:  r.SuggestedStreams.Streams,
		SupportsRefreshes: r.SupportsRefreshes,
		MaxSilence:        time.Duration(min(r.MaxSecondsBetweenMessages, mostSilence.Seconds())) * time.Second,
		Memory:            min(r.memory(), mostMemory),
		ConfigSchema:      r.Spec.ConnectionSpecification,
	}
	if !strings.HasPrefix(e.Name, string(role)+"-") {
		e.Name = string(role) + "-" + strings.Trim(notInName.ReplaceAllString(strings.ToLower(r.Name), "-"), "-")
	}
	for _, version := range slices.SortedFunc(maps.Keys(r.Releases.BreakingChanges), compareVersions) {
		change := r.Releases.BreakingChanges[version]
		e.BreakingChanges = append(e.BreakingChanges, BreakingChange{Version: version, Message: change.Message, Docs: change.MigrationDocumentationURL})
	}
	return e
}

// memory returns the most that any of its commands is said to need.
func (r *registryEntry) memory() (most int64) {
	all := []resources{r.ResourceRequirements.Default}
	for _, job := range r.ResourceRequirements.JobSpecific {
		all = append(all, job.ResourceRequirements)
	}
	for _, needs := range all {
		quantity, err := resource.ParseQuantity(cmp.Or(needs.MemoryLimit, needs.MemoryRequest))
		if err == nil {
			most = max(most, quantity.Value())
		}
	}
	return most
}
