// Command extended is a source or a destination with typed rows and splits. It is
// right but for one fault. Its first arguments are the role, the fault and a folder.
package main

import (
	"bytes"
	"context"
	"io"
	"os"
	"strings"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

var role, fault, folder = os.Args[1], os.Args[2], os.Args[3]

type config struct {
	Token string `json:"api_token" doc:"A token." secret:"true"`
}

func main() {
	connector := sdk.NewSource(sdk.Info{Name: "source-extended"}, func(context.Context, config) (source, error) { return source{}, nil })
	if role == "destination" {
		info := sdk.Info{
			Name: "destination-extended", Features: []protocol.Feature{protocol.FeatureRows},
			Modes: []protocol.DestinationMode{protocol.Append, protocol.Overwrite},
		}
		if fault == "append-only" {
			info.Modes = info.Modes[:1]
		}
		connector = sdk.NewDestination(info, func(context.Context, config) (destination, error) { return destination{}, nil })
	}
	if strings.HasPrefix(fault, "storing") {
		connector = newStoring()
	}
	if fault == "ignores-damage" {
		runIgnoringDamage(connector)
	}
	os.Exit(connector.Run(context.Background(), os.Args[4:], os.Stdin, os.Stdout))
}

// runIgnoringDamage exits 0 from a write that has met a damaged frame.
func runIgnoringDamage(connector *sdk.Connector) {
	if os.Args[4] != "write" {
		return
	}
	var out bytes.Buffer
	code := connector.Run(context.Background(), os.Args[4:], os.Stdin, &out)
	if bytes.Contains(out.Bytes(), []byte("frame")) {
		os.Exit(0)
	}
	_, _ = io.Copy(os.Stdout, &out)
	os.Exit(code)
}
