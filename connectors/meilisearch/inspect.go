package meilisearch

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/connectors/sdk/httpx"
	"github.com/lighterdata/lighter/protocol"
)

const maxUID = 400

// Inspect implements [sdk.Inspector]. No source reads an index, so it gives no place.
func (s *server) Inspect(ctx context.Context, load *sdk.Load) ([]protocol.Inspection, error) {
	byUID := map[string][]protocol.StreamID{}
	for _, t := range load.Streams {
		byUID[uidOf(t.ID)] = append(byUID[uidOf(t.ID)], t.ID)
	}
	var inspections []protocol.Inspection
	for _, t := range load.Streams {
		found, err := s.inspect(ctx, load.Connection, t)
		if err != nil {
			return nil, err
		}
		// Of two streams with one index, the one that has been writing it goes on.
		if namesakes := byUID[uidOf(t.ID)]; len(namesakes) > 1 && found.Owner != protocol.OwnerSelf {
			found.Obstacle = clash(namesakes[0], namesakes[1]).Trace()
		}
		inspections = append(inspections, found)
	}
	return inspections, nil
}

func (s *server) inspect(ctx context.Context, connection string, t *sdk.Target) (protocol.Inspection, error) {
	uid := uidOf(t.ID)
	found := protocol.Inspection{Stream: t.ID, Label: fmt.Sprintf("index %q", uid), Owner: protocol.OwnerNone}
	if err := checkName(t.ID); err != nil {
		found.Obstacle = protocol.AsFailure(err).Trace()
		return found, nil
	}
	m, err := s.state(ctx, connection, t.ID)
	if err != nil {
		return found, err
	}
	i, err := s.index(ctx, uid)
	if httpx.StatusOf(err) == http.StatusForbidden { // the key is for other indexes
		found.Obstacle = protocol.AsFailure(err).Trace()
		return found, nil
	}
	found = m.place(uid, i).Inspect(connection, t)
	if found.Owner != protocol.OwnerNone {
		found.Rows = &i.documents
	}
	return found, err
}

func checkName(id protocol.StreamID) error {
	if uid := uidOf(id); uid == "" || len(uid) > maxUID || strings.HasPrefix(uid, statesIndex) {
		return protocol.Configf("an index's name must have 1 to %d characters, and not start with %s", maxUID, statesIndex).
			WithHint(`rename the stream with "as"`)
	}
	return nil
}

func clash(a, b protocol.StreamID) *protocol.Failure {
	return protocol.CodeNameClash.Refusef("streams %s and %s would both be written to index %s", a, b, uidOf(b)).WithHint(`rename one with "as"`)
}
