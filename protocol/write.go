package protocol

import (
	"bufio"
	"bytes"
	"io"
	"iter"
	"slices"
)

// A catalog is the one message that grows with the source. Encoded whole, it is
// copied once for each level that it is nested in, so it is written a stream at a time.

// WriteCatalog writes the CATALOG message of the streams. After an error the line may be cut off.
func WriteCatalog(to io.Writer, streams iter.Seq[Stream]) error {
	return writeList(to, []byte(`{"type":"CATALOG","catalog":{"streams":[`), streams, []byte("]}}\n"))
}

// WriteRequest writes req as one line. After an error the line may be cut off.
func WriteRequest(to io.Writer, req Request) error {
	catalog := req.Catalog
	req.Catalog = nil
	head, err := Marshal(req)
	if err != nil {
		return err
	}
	if catalog == nil {
		_, err = to.Write(append(head, '\n'))
		return err
	}
	const start = `{"streams":[`
	empty, err := Marshal(ConfiguredCatalog{Lighter: catalog.Lighter, Extra: catalog.Extra})
	if err != nil {
		return err
	}
	head = append(bytes.TrimSuffix(head, []byte("}")), `,"catalog":`+start...)
	return writeList(to, head, slices.Values(catalog.Streams), append(empty[len(start):], "}\n"...))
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
