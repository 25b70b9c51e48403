package cli

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/connector"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/pipeline"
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
func explainDetachedValue(p *engine.Problem, err error, cmd *cobra.Command, args []string) {
	unknown, ok := errors.AsType[*pipeline.UnknownConnectionError](err)
	if !ok {
		return
	}
	i := slices.Index(args, unknown.Name)
	if i < 1 {
		return
	}
	flag := cmd.Flags().Lookup(strings.TrimPrefix(args[i-1], "--"))
	if flag != nil && flag.NoOptDefVal != "" && flag.NoOptDefVal != "true" {
		p.Hint = fmt.Sprintf("if that is a stream, write --%s=%s", flag.Name, shellquote.Join(unknown.Name))
	}
}

var (
	asInHint      = regexp.MustCompile(`with "as"`)
	settingInHint = regexp.MustCompile(`\b(set|give it as) "[a-z_]+"`)
	objectInHint  = regexp.MustCompile(`"([a-z_]+)": (\{.*\})`)
)

// nameFlagsInHint is for a copy with no pipeline file. Where its hint names an option or a config's key, it gains the flag for that.
func nameFlagsInHint(r *engine.Result) {
	p := r.Error
	p.Message = asInHint.ReplaceAllString(p.Message, "with --as") // that of several problems has their hints
	p.Hint = asInHint.ReplaceAllString(p.Hint, "with --as")
	failed, ok := errors.AsType[*connector.Error](r.Err())
	if !ok || !settingInHint.MatchString(p.Hint) {
		return
	}
	flag := "--source-set"
	if failed.Role == protocol.RoleDestination {
		flag = "--dest-set"
	}
	p.Hint = objectInHint.ReplaceAllStringFunc(p.Hint, func(setting string) string {
		parts := objectInHint.FindStringSubmatch(setting)
		return flag + " " + shellquote.Join(parts[1]+"="+parts[2])
	})
	p.Hint += " (a key is set with " + flag + " KEY=VALUE)"
}
