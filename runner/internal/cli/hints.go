package cli

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"github.com/lighterdata/lighter/runner/internal/engine"
)

// placeFlags returns the flags of this command line that chose the pipeline file and the store's folder.
func (a *app) placeFlags(cmd *cobra.Command) []string {
	var flags []string
	if a.file != "" {
		flags = append(flags, "-f", a.file)
	}
	if cmd.Flags().Changed("env-file") {
		for _, path := range a.envFiles {
			flags = append(flags, "--env-file", path)
		}
	}
	if cmd.Flags().Changed("state-dir") {
		flags = append(flags, "--state-dir", a.stateDir)
	}
	return flags
}

// commandWithState matches a quoted command that acts on a pipeline file or a store, up to its closing quote.
var commandWithState = regexp.MustCompile("`runner (run|plan|refresh|backfill|verify|release|state|jobs|serve)\\b[^`]*")

// withPlace adds flags to the commands that a text suggests, which would otherwise act on another environment.
func withPlace(text string, flags []string) string {
	if flags == nil {
		return text
	}
	return commandWithState.ReplaceAllStringFunc(text, func(command string) string {
		if strings.HasSuffix(command, " --help") {
			return command
		}
		return command + " " + shellquote.Join(flags...)
	})
}

// explainDetachedValue corrects the hint if the value of a flag such as --refresh=orders was written after a space, and so taken for a connection.
func explainDetachedValue(p *engine.Problem, cmd *cobra.Command, args []string) {
	for _, word := range cmd.Flags().Args() {
		i := slices.Index(args, word)
		if i < 1 || !strings.Contains(p.Message, fmt.Sprintf("there is no connection %q", word)) {
			continue
		}
		flag := cmd.Flags().Lookup(strings.TrimPrefix(args[i-1], "--"))
		if flag != nil && flag.NoOptDefVal != "" && flag.NoOptDefVal != "true" {
			p.Hint = fmt.Sprintf("if that is a stream, write --%s=%s", flag.Name, shellquote.Join(word))
		}
	}
}
