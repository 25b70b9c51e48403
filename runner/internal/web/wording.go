package web

import "regexp"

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
	{regexp.MustCompile(`choose one with --stream NAME \(streams: in a file\)`), "tick only one stream"},
	{regexp.MustCompile(`raise its limit with --memory \(memory: in a file\)`), "only a pipeline file can raise its limit"},
	{regexp.MustCompile(` \(\w+: in a file\)`), ""},
	{regexp.MustCompile(`name one with key:`), "tick one among the stream's columns"},
	{regexp.MustCompile(`leave the stream out with --stream`), "untick the stream"},
	{regexp.MustCompile(`A run is refused unless it is given --adopt` + flagValue), "The run will stop and ask before it does that"},
	{regexp.MustCompile("run `runner run [^` ]*`"), "choose Run now"},
	{regexp.MustCompile(`(another|a new) name with "as"`), "$1 name in the stream's settings"},
}

// forPage puts text that was written for the command line into the UI's words.
func forPage(text string) string {
	for _, words := range pageWords {
		text = words.commandLine.ReplaceAllString(text, words.page)
	}
	return text
}
