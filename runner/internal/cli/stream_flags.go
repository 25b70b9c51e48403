package cli

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/plan"
)

// streamFlags choose streams and their options, as streams: does in a pipeline file.
type streamFlags struct {
	streams, cursors, keys, selects, hashes []string
	mode, sql, where, as, names             string
	flatten                                 bool
}

// streamFlagNames are those that a configured catalog takes the place of.
var streamFlagNames = []string{"stream", "sql", "where", "select", "hash", "as", "flatten", "names", "mode", "cursor", "key"}

func (f *streamFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.streams, "stream", nil, "sync only streams that match this `GLOB` (repeatable)")
	flags.StringVar(&f.sql, "sql", "", "sync the rows of this `QUERY`")
	flags.StringVar(&f.where, "where", "", "sync only the rows that meet this SQL `CONDITION`")
	flags.StringArrayVar(&f.selects, "select", nil, "keep only this `[STREAM=]COLUMN`, or with a minus before it leave it out; repeat it, or use commas, for several")
	flags.StringArrayVar(&f.hashes, "hash", nil, "write a keyed hash in place of this `[STREAM=]COLUMN`; repeat it, or use commas, for several")
	flags.StringVar(&f.as, "as", "", "the stream's `NAME` in the destination; it may hold {stream} and {namespace}")
	flags.BoolVar(&f.flatten, "flatten", false, "turn the fields of nested objects into columns")
	flags.StringVar(&f.names, "names", "", "write the names of tables and columns in this `STYLE`: snake_case")
	flags.StringVar(&f.mode, "mode", string(plan.Auto), "the `MODE`: "+strings.Join(plan.ModeNames, ", "))
	flags.StringArrayVar(&f.cursors, "cursor", nil, "`[STREAM=]COLUMN` that rises with each change (repeatable)")
	flags.StringArrayVar(&f.keys, "key", nil, "`[STREAM=]COLUMN` that identifies a row; repeat it, or use commas, for several")
	cmd.MarkFlagsMutuallyExclusive("sql", "stream")
	_ = cmd.RegisterFlagCompletionFunc("mode", cobra.FixedCompletions(plan.ModeNames, cobra.ShellCompDirectiveNoFileComp)) // it exists
}

// checkNotEmpty refuses a flag with no text. From a variable that is not set, it must not mean "everything".
func checkNotEmpty(cmd *cobra.Command, names ...string) error {
	for _, name := range names {
		if flag := cmd.Flag(name); flag.Changed && strings.TrimSpace(flag.Value.String()) == "" {
			return protocol.Configf("--%s is empty", name).WithHint("fill it in, or leave it out")
		}
	}
	return nil
}

// defaultQueryName is the stream of --sql if --as gives it no name.
const defaultQueryName = "query"

func (f *streamFlags) selection() (s plan.Selection, err error) {
	s.Defaults = plan.Options{Where: f.where, As: f.as, Names: plan.Names(f.names)}
	s.Defaults.Mode, err = plan.ParseMode(cmp.Or(f.mode, string(plan.Auto)))
	if err != nil {
		return s, err
	}
	if f.flatten {
		s.Defaults.Flatten = &f.flatten
	}
	if f.names != "" && s.Defaults.Names != plan.SnakeCase {
		return s, protocol.Configf("there is no style %q", f.names).WithHint("write --names %s", plan.SnakeCase)
	}
	if f.sql != "" {
		s.Rules = append(s.Rules, plan.Rule{Pattern: defaultQueryName, Options: plan.Options{SQL: f.sql}})
	}
	for _, pattern := range f.streams {
		s.Rules = append(s.Rules, plan.Rule{Pattern: pattern})
	}
	for _, flag := range f.cursors {
		o, column := optionsFor(&s, flag)
		if o.Cursor != "" || column == "" {
			return s, protocol.Configf("--cursor %s: a stream has exactly one cursor column", flag).WithHint("write --cursor STREAM=COLUMN for each stream")
		}
		o.Cursor = column
	}
	return s, cmp.Or(
		addColumns(&s, "key", f.keys, func(o *plan.Options) *[]string { return &o.Key }),
		addColumns(&s, "select", f.selects, func(o *plan.Options) *[]string { return &o.Select }),
		addColumns(&s, "hash", f.hashes, func(o *plan.Options) *[]string { return &o.Hash }),
	)
}

// optionsFor returns those of the streams before a flag's equals sign, and what follows it.
func optionsFor(s *plan.Selection, flag string) (*plan.Options, string) {
	pattern, columns, found := strings.Cut(flag, "=")
	if !found {
		return &s.Defaults, flag
	}
	i := slices.IndexFunc(s.Rules, func(r plan.Rule) bool { return r.Pattern == pattern })
	if i < 0 {
		i = len(s.Rules)
		s.Rules = append(s.Rules, plan.Rule{Pattern: pattern, Adjusts: true})
	}
	return &s.Rules[i].Options, columns
}

// addColumns adds the columns of each use of a flag to one of the options' lists.
func addColumns(s *plan.Selection, name string, flags []string, listOf func(*plan.Options) *[]string) error {
	for _, flag := range flags {
		o, columns := optionsFor(s, flag)
		list := listOf(o)
		for column := range strings.SplitSeq(columns, ",") {
			if strings.TrimSpace(column) == "" {
				return protocol.Configf("--%s %s names an empty column", name, flag).WithHint("fill it in, or leave it out")
			}
			*list = append(*list, column)
		}
		if refusal := plan.CheckSelect(o.Select); refusal != nil {
			return refusal
		}
	}
	return nil
}
