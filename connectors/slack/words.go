package slack

import (
	"slices"
	"strings"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/internal/colname"
	"github.com/lighterdata/lighter/protocol"
)

// wordColumns are the columns of a message that hold its words.
var wordColumns = []string{"text", "plain_text", "blocks", "attachments"}

// checkCopies fails if the text of messages is hidden while other columns give it away, unless an allow list names those.
func checkCopies(req *sdk.Request) error {
	plain := slices.DeleteFunc(slices.Clone(wordColumns), func(name string) bool {
		selected := slices.ContainsFunc(req.Columns, func(c protocol.Column) bool { return c.Name == name })
		return !selected || slices.Contains(req.Protection.Hashed, name)
	})
	named := colname.NewSet(req.Protection.Names...)
	hidesText := named.Covers("text", "") || named.Covers("plain_text", "")
	if !hidesText || len(plain) == 0 || req.Protection.Listed {
		return nil
	}
	return protocol.CodeColumnExposed.Refusef("the text of messages is hidden, but their words would still arrive as they are in %s", strings.Join(plain, ", ")).
		WithHint("hash those columns or leave them out too; if they may arrive as they are, list the columns to keep with select")
}
