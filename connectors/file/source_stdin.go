package file

import (
	"cmp"
	"context"
	"os"

	"github.com/lighterdata/lighter/internal/objstore"
	"github.com/lighterdata/lighter/protocol"
)

const (
	standardInputName   = "standard input"
	standardInputStream = "stdin"
)

// openStandardInput returns the runner's copy of its standard input, and gives cfg the defaults for that.
func openStandardInput(ctx context.Context, cfg *SourceConfig) (place, error) {
	copied := os.Getenv(protocol.EnvInput)
	if copied == "" {
		return place{}, protocol.Configf("only the builtin can read %s, and only when a command runs this one connection", standardInputName).
			WithHint("use `runner sync - DEST`, or give a file as the path")
	}
	cfg.Format = cmp.Or(cfg.Format, formatJSONL)
	cfg.Finished = true
	p, err := openPlace(ctx, copied, objstore.Config{})
	p.label = standardInputName
	return p, err
}
