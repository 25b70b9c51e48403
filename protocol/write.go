package protocol

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"iter"
	"reflect"
	"slices"
)

// Catalogs, states and checkpoints grow with the number of streams, so they are written a stream at a time.
// Encoded whole, one is copied for each level that it is nested in, and the encoders keep those buffers.

// WriteCatalog writes the CATALOG message of the streams. After an error the line may be cut off.
func WriteCatalog(to io.Writer, streams iter.Seq[Stream]) error {
	return writeList(to, []byte(`{"type":"CATALOG","catalog":{"streams":[`), streams, []byte("]}}\n"))
}

// WriteCheckpoints writes the reply to [CommandCheckpoints]. After an error the line may be cut off.
func WriteCheckpoints(to io.Writer, checkpoints []Checkpoint) error {
	return writeList(to, []byte(`{"type":"`+TypeReply+`","reply":{"checkpoints":[`), slices.Values(checkpoints), []byte("]}}\n"))
}

// WriteRequest writes req as one line. After an error the line may be cut off.
func WriteRequest(to io.Writer, req Request) error {
	catalog := req.Catalog
	head, err := startRequest(req)
	if err != nil {
		return err
	}
	if catalog == nil {
		_, err = to.Write(append(head, "}\n"...))
		return err
	}
	const start = `{"streams":[`
	empty, err := Marshal(ConfiguredCatalog{Lighter: catalog.Lighter, Extra: catalog.Extra})
	if err != nil {
		return err
	}
	head = append(head, `,"catalog":`+start...)
	return writeList(to, head, slices.Values(catalog.Streams), append(empty[len(start):], "}\n"...))
}

// startRequest encodes req without its catalog and its closing brace.
func startRequest(req Request) ([]byte, error) {
	state := req.State
	req.Catalog, req.State = nil, nil
	rest, err := Marshal(req)
	if err != nil {
		return nil, err
	}
	head := bytes.NewBuffer(bytes.TrimSuffix(rest, []byte("}")))
	if len(state) == 0 {
		return head.Bytes(), nil
	}
	head.WriteString(`,"state":`)
	if err := json.Compact(head, state); err != nil {
		return nil, &json.MarshalerError{Type: reflect.TypeOf(state), Err: err}
	}
	return head.Bytes(), nil
}

func writeList[T any](to io.Writer, head []byte, items iter.Seq[T], tail []byte) error {
	w := bufio.NewWriterSize(to, 64<<10)
	_, _ = w.Write(head) // Flush reports it
	separator := ""
	for item := range items {
		b, err := Marshal(item)
		if err != nil {
			return err
		}
		_, _ = w.WriteString(separator)
		_, _ = w.Write(b)
		separator = ","
	}
	_, _ = w.Write(tail)
	return w.Flush()
}
