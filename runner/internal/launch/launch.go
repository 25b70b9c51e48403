// Package launch starts connectors. A [Launcher] hides whether one is a
// container, a child process or a pod; all of them speak the same JSON lines.
package launch

import (
	"context"
	"io"
	"time"

	"github.com/lighterdata/lighter/protocol"
)

// A Launcher starts the connectors of some kinds of [Ref]. It is safe for concurrent use.
type Launcher interface {
	// Inspect makes sure that the connector can be started, pulling its image
	// if need be. A connector that does not exist is a [protocol.ConfigError].
	Inspect(ctx context.Context, ref Ref) (Info, error)
	// Start returns once the connector runs. ctx bounds only the start and
	// carries the logger; the caller must Close the process.
	Start(ctx context.Context, cmd Command) (Process, error)
}

// Info is what is known of a connector without starting it.
type Info struct {
	// Digest changes whenever the connector does. Empty means unknown.
	Digest string
	// Spec is the connector's spec, if its image carries it in a label.
	Spec *protocol.Spec
	// Singer is the descriptor that the image of a Singer tap or target carries in a label, or empty.
	Singer string
	// Isolated says that it sees only the paths in [Command.Mounts].
	Isolated bool
	// Remote says that it runs on another machine, and sees only the volumes in [Command.Placement].
	Remote bool
}

// DefaultMemory is a container's memory limit, in bytes, if its command sets none.
const DefaultMemory = 2 << 30

// A Command is one start of a connector.
type Command struct {
	Ref Ref
	// Role is the end that the connector is used as. It may be empty.
	Role protocol.Role
	// Args come first on the command line, then each file's flag and path.
	Args  []string
	Files []File
	// Env holds NAME=value pairs. It is visible to others, so never a secret.
	Env []string
	// Bare says that, of the runner's environment, it gets only what any program
	// needs to work on this machine. A container gets none of it anyway, and a pod gets no cloud identity.
	Bare bool
	// Stdin says that the caller will write to the process.
	Stdin bool

	// The rest applies only to an isolated connector.

	Mounts []Mount
	// Network is the user's choice of network, which overrides Loopback.
	Network string
	// Loopback says that the config names localhost, meaning the user's machine.
	Loopback bool
	// Memory is the limit in bytes; 0 is [DefaultMemory].
	Memory    int64
	Placement Placement
	// IsNews, if set, reports whether a notice about the connector's network or user is given for the first time.
	IsNews func(notice string) bool `json:"-"`
}

// A File is an input that only the connector can read, and that is gone once
// the process is closed or the runner has died and started again.
type File struct {
	// Flag precedes the path, such as "--config".
	Flag string
	// Name is the base name, such as "config.json".
	Name string
	Data []byte
}

// A Mount shows a path of the runner's to the connector.
type Mount struct {
	// Source is absolute, as the runner sees it, and exists.
	Source   string
	Target   string
	ReadOnly bool
}

// A Process is a running connector. Stdout and Stderr must both be drained.
type Process interface {
	// Stdin is nil unless [Command.Stdin] was set. Closing it sends EOF. A
	// write fails, and never hangs, once the connector has ended.
	Stdin() io.WriteCloser
	// Stdout and Stderr give all that the connector wrote, then EOF once it has ended.
	Stdout() io.Reader
	Stderr() io.Reader
	// Wait blocks until the connector has ended. It may be called many times,
	// and before the output is drained. An error means that the outcome is unknown.
	Wait() (Exit, error)
	// Stop sends SIGTERM, then SIGKILL after grace, and returns when the
	// connector has ended.
	Stop(grace time.Duration)
	// Close kills the connector if it still runs, unblocks reads and writes,
	// and removes all that was made for it. It may be called many times.
	Close() error
}

// A FileReader is a [Process] whose files can be read back until it is closed.
type FileReader interface {
	// OpenFile opens one of [Command.Files] by name, as the connector has left it.
	OpenFile(name string) (io.ReadCloser, error)
}

// A PathReader is a [Process] whose connector can hand over files that it has written,
// until the process is closed. A path is absolute, and means what it means to the connector.
type PathReader interface {
	// OpenPath opens a regular file. The caller closes it before opening another.
	OpenPath(path string) (io.ReadCloser, error)
	// DiscardPath removes a file that has been read, if the connector wrote it
	// and if that can be done with no more rights than the connector has.
	DiscardPath(path string)
}

// An Exit is how a connector ended.
type Exit struct {
	// Code is the exit code, or 128+N after signal N.
	Code int
	// OutOfMemory says that it was killed at its memory limit.
	OutOfMemory bool
}
