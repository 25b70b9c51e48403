package web

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/state"
	"github.com/lighterdata/lighter/runner/internal/web/registry"
)

// An Offer holds the choices that a run's error calls for.
type Offer struct {
	KeepState bool
	// Adopt holds a question for each table, file or index that may be taken over.
	Adopt []state.Question
	// Refresh says that a reload is a way on, and Reload names the streams that need one, where that is known.
	Refresh bool
	Reload  []protocol.StreamID
	// Erase holds a question for each stream whose history a reload cannot keep.
	Erase []state.Question
	// Accept holds a question for each stream whose schema has changed.
	Accept []state.Question
}

// offerFor reads the choices off an error's questions. A connector's failure has only its hint.
func offerFor(p *engine.Problem) Offer {
	if p == nil {
		return Offer{}
	}
	offer := Offer{Refresh: strings.Contains(p.Hint, "--refresh") || strings.Contains(p.Hint, "runner refresh")}
	for _, q := range p.Questions {
		offer.KeepState = offer.KeepState || q.KeepState
		offer.Refresh = offer.Refresh || q.Refresh != ""
		if q.Adopt != "" {
			offer.Adopt = append(offer.Adopt, q)
		}
		if q.Accept != "" {
			offer.Accept = append(offer.Accept, q)
		}
		if slices.Equal(q.History, []state.History{state.DiscardHistory}) {
			offer.Erase = append(offer.Erase, q)
		}
		if q.Refresh != "" && q.Stream != state.Shared {
			offer.Reload = append(offer.Reload, q.Stream)
		}
	}
	if len(p.Questions) == 0 && strings.Contains(p.Hint, "--adopt") { // a destination that cannot list all beforehand
		offer.Adopt = []state.Question{{Message: "everything in the destination that is in a stream's way", Adopt: state.All}}
	}
	return offer
}

// NeedsReloadAndAdopt reports whether the run needs both, which only the page of a refresh can give at once.
func (o Offer) NeedsReloadAndAdopt() bool { return len(o.Reload) > 0 && len(o.Adopt) > 0 }

// Reloads reports whether the pattern is that of a stream which needs a reload.
func (o Offer) Reloads(pattern string) bool {
	return slices.ContainsFunc(o.Reload, func(id protocol.StreamID) bool { return id.Pattern() == pattern })
}

// run starts a run with the choices of a form.
func (s *Server) run(r *request, c *registry.Connection) (any, error) {
	choices := state.Choices{
		KeepState:    r.form.Has("keep_state"),
		Adopt:        r.form["adopt"],
		History:      state.History(r.form.Get("history")),
		Discard:      r.form["discard"],
		AcceptSchema: r.form["accept"],
	}
	switch r.form.Get("refresh") {
	case "all":
		choices.Refresh = []string{state.All}
	case "some":
		choices.Refresh = r.form["stream"]
		if choices.Refresh == nil {
			return nil, protocol.Configf("no stream is chosen").WithHint("tick those to reload")
		}
	}
	if err := choices.Check(); err != nil {
		return nil, err
	}
	return s.reg.Scheduler.Request(c.Name, engine.Options{Trigger: "ui", Choices: choices})
}

// apiChoices are the body of a request to sync.
type apiChoices struct {
	Refresh        []string    `json:"refresh"`
	KeepHistory    bool        `json:"keep_history"`
	DiscardHistory apiPatterns `json:"discard_history"`
	KeepState      bool        `json:"keep_state"`
	Adopt          apiPatterns `json:"adopt"`
	AcceptSchema   apiPatterns `json:"accept_schema_change"`
}

func (given apiChoices) choices() (state.Choices, error) {
	choices := state.Choices{KeepState: given.KeepState}
	choices.Refresh = append(choices.Refresh, given.Refresh...) // an empty list is no refresh
	choices.Adopt = append(choices.Adopt, given.Adopt...)
	choices.Discard = append(choices.Discard, given.DiscardHistory...)
	choices.AcceptSchema = append(choices.AcceptSchema, given.AcceptSchema...)
	if given.KeepHistory {
		choices.History = state.KeepHistory
	}
	return choices, choices.Check()
}

// apiPatterns is a list of patterns, or true for all.
type apiPatterns []string

// UnmarshalJSON implements [json.Unmarshaler].
func (p *apiPatterns) UnmarshalJSON(raw []byte) error {
	switch string(raw) {
	case "true":
		*p = []string{state.All}
	case "false":
	default:
		return json.Unmarshal(raw, (*[]string)(p))
	}
	return nil
}

// flagValue matches what follows a flag's name, as [protocol.StreamFlag] writes it.
const flagValue = "(?:=(?:'[^']*'|[^ ,;`\\n]*[^ ,;.`\\n]))?"

// pageWords are applied in order.
var pageWords = []struct {
	commandLine *regexp.Regexp
	page        string
}{
	{regexp.MustCompile(`reload (it|the stream) with --refresh` + flagValue + `( --keep-history)?`), "reload $1: choose Refresh"},
	{regexp.MustCompile(`(add )?--refresh` + flagValue + ` --discard-history` + flagValue), "choose Refresh and erase the history"},
	{regexp.MustCompile(`(add )?--refresh` + flagValue + `( --keep-history)?( to this command)?`), "choose Refresh"},
	{regexp.MustCompile("`runner refresh[^`]*`"), "Refresh"},
	{regexp.MustCompile(`add --keep-history to (.*), or --discard-history to erase it`), "choose Refresh to $1, or to erase it"},
	{regexp.MustCompile(`erase the history with --discard-history` + flagValue), "choose Refresh and erase the history"},
	{regexp.MustCompile(`; the flags .* in one command`), ""},
	{regexp.MustCompile(`run with --adopt to take`), "take"},
	{regexp.MustCompile(` with --adopt` + flagValue), ""},
	{regexp.MustCompile("to accept that, run `runner run [^`]*`"), "to go on, choose Accept the change"},
	{regexp.MustCompile(`add --keep-state once`), "choose Keep the state"},
	{regexp.MustCompile(`give this connection a name of its own`), "make a new connection for it"},
	{regexp.MustCompile(`with --(cursor|key) \((cursor|key): in a file\)`), "in the stream's settings"},
	{regexp.MustCompile(`say --mode overwrite \(mode: in a file\)`), "choose the mode Overwrite"},
	{regexp.MustCompile(` with --cursor`), ""},
	{regexp.MustCompile(`(another|a new) name with "as"`), "$1 name in the stream's settings"},
}

// forPage puts text that was written for the command line into the UI's words.
func forPage(text string) string {
	for _, words := range pageWords {
		text = words.commandLine.ReplaceAllString(text, words.page)
	}
	return text
}
