// Package pipeline reads lighter.yaml and runs its connections in order.
package pipeline

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/internal/suggest"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/launch"
	"github.com/lighterdata/lighter/runner/internal/notify"
)

// Defaults of a pipeline file.
const (
	DefaultFile        = "lighter.yaml"
	DefaultConcurrency = 4
)

// A Pipeline is a file's connections, in its order.
type Pipeline struct {
	Connections []*Connection
	// Concurrency is the most connections to run at once.
	Concurrency int
	// Pods holds the file's own settings for Kubernetes.
	Pods launch.PodSettings
}

// A Connection is an [engine.Connection] with its place among the others.
type Connection struct {
	engine.Connection
	// SourceName and DestName are its endpoints' names in the file.
	SourceName, DestName string
	// Schedule is as [ParseSchedule] takes it, or empty.
	Schedule, Timezone string
	// Verify is the schedule on which a server compares the two ends, or empty.
	Verify string
	// Follow says that a server keeps it attached to its source's change log.
	Follow bool
	// Needs names the connections that must succeed first, if they run too.
	Needs  []string
	Notify []notify.Target
	// Pods holds its settings for Kubernetes, over the file's.
	Pods launch.PodSettings
	// Confined says that it was made through a server, whose sandbox it must run in.
	Confined bool
}

// Names returns the connections' names.
func (p *Pipeline) Names() []string {
	names := make([]string, len(p.Connections))
	for i, c := range p.Connections {
		names[i] = c.Name
	}
	return names
}

// Select returns the named connections in the file's order, or all if none is named.
func (p *Pipeline) Select(names []string) ([]*Connection, error) {
	known := p.Names()
	for _, name := range names {
		if !slices.Contains(known, name) {
			failure := &protocol.Failure{Kind: protocol.ConfigError, Err: &UnknownConnectionError{Name: name, known: known}}
			return nil, failure.WithHint("the connections are: %s", strings.Join(known, ", "))
		}
	}
	return slices.DeleteFunc(slices.Clone(p.Connections), func(c *Connection) bool {
		return len(names) > 0 && !slices.Contains(names, c.Name)
	}), nil
}

// An UnknownConnectionError says that the file has no connection of a name.
type UnknownConnectionError struct {
	Name  string
	known []string
}

func (e *UnknownConnectionError) Error() string {
	return fmt.Sprintf("there is no connection %q%s", e.Name, suggest.DidYouMean(e.Name, e.known))
}
