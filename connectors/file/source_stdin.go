package file

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"os"
	"regexp"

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

// inputHeadSize is how much of standard input is looked at before it is read.
const inputHeadSize = 4096

var (
	webPage = regexp.MustCompile(`(?i)^<(!doctype\s|html[\s>]|\?xml\s)`)
	// jsonObject is how an API's error starts.
	jsonObject = regexp.MustCompile(`^\{\s*"[^"]*"\s*:`)
)

// checkStandardInput refuses what a failed command sends in place of rows, since that would replace the table.
func (s *source) checkStandardInput(ctx context.Context, o objstore.Object) error {
	isJSON := formats[s.cfg.Format] == formats[formatJSONL]
	if !isJSON && formats[s.cfg.Format] != formatCSV {
		return nil
	}
	var head []byte
	f := &input{Object: o, format: formats[s.cfg.Format]}
	err := s.withText(ctx, f, func(text io.Reader) (err error) {
		head, err = io.ReadAll(io.LimitReader(text, inputHeadSize))
		return err
	})
	if err != nil && len(head) == 0 { // with some text, the read itself will say more
		return s.about(f, err)
	}
	start := bytes.TrimSpace(head)
	const checkFeeder = "check the command that feeds it; with -f, curl sends nothing after an error"
	switch {
	case len(start) == 0 && len(head) < inputHeadSize:
		return protocol.CodeEmptyInput.Refusef("%s is empty", standardInputName).WithHint("check the command that feeds it; a table with no rows still needs its header, or [] in JSON")
	case webPage.Match(start):
		return protocol.CodeEmptyInput.Refusef("%s is a web page or XML, and not rows", standardInputName).WithHint(checkFeeder)
	case !isJSON && jsonObject.Match(start):
		return protocol.Configf("%s is JSON, and not %s", standardInputName, s.cfg.Format).WithHint("leave --format out, or " + checkFeeder)
	case isJSON && len(start) > 0 && !bytes.ContainsAny(start[:1], "{["):
		return protocol.Configf("%s is not JSON", standardInputName).WithHint("name its format with --format: csv, tsv, parquet or xlsx")
	}
	return nil
}
