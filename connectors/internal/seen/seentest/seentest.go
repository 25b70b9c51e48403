// Package seentest configures a stream as a runner does that hides one of its columns.
package seentest

import (
	"bytes"
	"slices"

	"github.com/lighterdata/lighter/protocol"
)

// Key returns a key for digests. Another seed gives another key.
func Key(seed byte) []byte { return bytes.Repeat([]byte{seed}, 32) }

// Hash returns the stream with a column hashed, under the key of a seed.
func Hash(c protocol.ConfiguredStream, column string, seed byte) protocol.ConfiguredStream {
	c.Lighter = &protocol.StreamOptions{Protection: protocol.Protection{Names: []string{column}, Hashed: []string{column}, Key: Key(seed)}}
	return c
}

// Deny returns the stream with a column left out, and no key.
func Deny(c protocol.ConfiguredStream, column string) protocol.ConfiguredStream {
	kept := slices.DeleteFunc(protocol.Columns(c.Stream.JSONSchema), func(kept protocol.Column) bool { return kept.Name == column })
	c.Stream.JSONSchema = protocol.Schema(kept)
	c.Lighter = &protocol.StreamOptions{Protection: protocol.Protection{Names: []string{column}}}
	return c
}
