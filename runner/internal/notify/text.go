package notify

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/lighterdata/lighter/internal/plural"
	"github.com/lighterdata/lighter/runner/internal/engine"
)

// Unescaped, < and > would make links and mentions of a connector's text.
var slackEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// slackText keeps under the 4,000 characters that Slack shows.
func slackText(r *engine.Result, link string) string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s %s in %.1fs: %s read, %s committed", r.Connection, r.Status, r.Seconds,
		plural.Count(r.RecordsRead, "record"), humanize.Comma(r.RecordsCommitted))
	if r.RecordsFlagged > 0 {
		fmt.Fprintf(&b, ", %s flagged", humanize.Comma(r.RecordsFlagged))
	}
	if r.Error != nil {
		fmt.Fprintf(&b, "\nCause: %.1000s", r.Error.Message)
		if r.Error.Hint != "" {
			fmt.Fprintf(&b, "\nNext: %.400s", r.Error.Hint)
		}
	}
	var flagged []string
	for _, s := range r.Streams {
		if s.RecordsFlagged > 0 {
			flagged = append(flagged, fmt.Sprintf("%s of %s of %s", humanize.Comma(s.RecordsFlagged), plural.Count(s.RecordsCommitted, "row"), s.ID()))
		}
	}
	writeList(&b, "Schema change", r.SchemaChanges)
	writeList(&b, "No longer synced", r.Deselected())
	writeList(&b, "Flagged", flagged)
	writeList(&b, "Warning", r.Warnings)
	text := slackEscaper.Replace(b.String())
	if link != "" {
		text += fmt.Sprintf("\n<%s|Open the job>", strings.ReplaceAll(slackEscaper.Replace(link), "|", "%7C"))
	}
	return text
}

// mostPerList is about how many bytes of one list a message holds.
const mostPerList = 400

// writeList writes a line for each of the first items, and counts the rest.
func writeList(b *strings.Builder, label string, items []string) {
	start := b.Len()
	for i, item := range items {
		if b.Len()-start > mostPerList {
			fmt.Fprintf(b, "\nand %d more", len(items)-i)
			return
		}
		fmt.Fprintf(b, "\n%s: %.200s", label, item)
	}
}
