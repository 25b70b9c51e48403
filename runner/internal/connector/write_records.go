package connector

import (
	"context"
	"errors"
	"io"

	"github.com/lighterdata/lighter/protocol"
)

// WriteNothing runs a write whose streams are all complete with no record, which empties those in mode overwrite.
func (c *Client) WriteNothing(ctx context.Context, catalog *protocol.ConfiguredCatalog) error {
	return c.WriteRecords(ctx, catalog, io.MultiReader())
}

// WriteRecords runs a write of records that are at hand, as JSON lines. The streams are complete only if all were sent.
func (c *Client) WriteRecords(ctx context.Context, catalog *protocol.ConfiguredCatalog, records io.Reader) error {
	call, err := c.Write(ctx, catalog)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, call.Stop)()
	sent := make(chan error, 1)
	go func() {
		defer call.Stdin.Close()
		sent <- sendAll(call.Stdin, catalog, records)
	}()
	for {
		line, err := call.Lines.Next()
		if err != nil {
			break
		}
		_, _ = call.Handle(line) // it notes failures, and there is no state to confirm
	}
	call.Discard()
	if err := errors.Join(call.Wait(), context.Cause(ctx)); err != nil {
		return err
	}
	return <-sent
}

func sendAll(stdin io.Writer, catalog *protocol.ConfiguredCatalog, records io.Reader) error {
	if _, err := io.Copy(stdin, records); err != nil {
		return err
	}
	for _, s := range catalog.Streams {
		line, _ := protocol.Encode(protocol.StatusMessage(s.Stream.ID(), protocol.StatusComplete)) // it always encodes
		_, _ = stdin.Write(line)                                                                   // a destination that has gone says why itself
	}
	return nil
}
