// Command runner moves data between connectors. See `runner help`.
package main

import (
	"fmt"
	"os"

	"github.com/lighterdata/lighter/connectors"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/cli"
	"github.com/lighterdata/lighter/runner/internal/cluster"
	"github.com/lighterdata/lighter/runner/internal/launch/kube"
	"github.com/lighterdata/lighter/runner/internal/launch/process"
)

func main() {
	if len(os.Args) > 2 && os.Args[1] == process.BuiltinCommand {
		runBuiltin(os.Args[2])
	}
	builtins := map[string]func() *protocol.Spec{}
	for _, c := range connectors.All {
		builtins[c.Name()] = c.Spec
	}
	if len(os.Args) > 2 && os.Args[1] == kube.PodCommand {
		os.Exit(cluster.PodMain(os.Args[2:], builtins))
	}
	os.Exit(cli.Main(builtins))
}

// runBuiltin makes this process the named connector. It does not return.
func runBuiltin(name string) {
	for _, c := range connectors.All {
		if c.Name() == name {
			os.Args = os.Args[2:]
			sdk.Main(c)
		}
	}
	fmt.Fprintf(os.Stderr, "there is no builtin connector %q\n", name)
	os.Exit(2)
}
