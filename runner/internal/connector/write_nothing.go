package connector

import (
	"context"
	"errors"

	"github.com/lighterdata/lighter/protocol"
)

// WriteNothing runs a write whose streams are all complete with no record, which empties those in mode overwrite.
func (c *Client) WriteNothing(ctx context.Context, catalog *protocol.ConfiguredCatalog) error {
	call, err := c.Write(ctx, catalog)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, call.Stop)()
	go func() {
		defer call.Stdin.Close()
		for _, s := range catalog.Streams {
			line, _ := protocol.Encode(protocol.StatusMessage(s.Stream.ID(), protocol.StatusComplete)) // it always encodes
			_, _ = call.Stdin.Write(line)                                                              // a destination that has gone says why itself
		}
	}()
	for {
		line, err := call.Lines.Next()
		if err != nil {
			call.Discard()
			return errors.Join(call.Wait(), context.Cause(ctx))
		}
		_, _ = call.Handle(line) // it notes failures, and there is no state to confirm
	}
}
