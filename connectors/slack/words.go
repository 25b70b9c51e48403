package slack

import (
	"context"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/internal/colname"
	"github.com/lighterdata/lighter/protocol"
)

// wordColumns are the columns of a message that hold its words.
var wordColumns = []string{"text", "plain_text", "blocks", "attachments"}

// warnOfCopies warns if the text of messages is hidden while other columns give it away.
func warnOfCopies(ctx context.Context, req *sdk.Request) {
	plain := slices.DeleteFunc(slices.Clone(wordColumns), func(name string) bool {
		selected := slices.ContainsFunc(req.Columns, func(c protocol.Column) bool { return c.Name == name })
		return !selected || slices.Contains(req.Protection.Hashed, name)
	})
	named := colname.NewSet(req.Protection.Names...)
	if len(plain) > 0 && (named.Covers("text", "") || named.Covers("plain_text", "")) {
		sdk.Warnf(ctx, "a message's words still arrive as they are in %s; to withhold them, hash or leave out those columns too", strings.Join(plain, ", "))
	}
}
