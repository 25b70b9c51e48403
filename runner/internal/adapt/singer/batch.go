package singer

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path"
	"strings"

	"github.com/lighterdata/lighter/protocol"
)

// A BATCH message lists files that hold a stream's records, one on a line. They are
// read before the tap's next message, so no state passes their rows.

// settingBatch turns batches on, in a tap that is built on Meltano's SDK.
const settingBatch = "batch_config"

// mayHaveUnsentRows reports whether the stream's part of a state may be ahead of its rows.
// While the SDK fills a parent's file, each child stream prints the parent's bookmark too.
// So a bookmark counts only in the state that follows its own stream's BATCH.
func (r *reader) mayHaveUnsentRows(s *stream) bool { return r.batching && s != r.lastBatch }

// batch sends the rows of the message's files. s is nil for a stream that was not selected.
func (r *reader) batch(s *stream) error {
	var manifest []string
	if json.Unmarshal(r.message.manifest, &manifest) != nil {
		return malformed(r.message.manifest)
	}
	if r.files == nil {
		return protocol.Configf("the files of a BATCH cannot be read where this tap runs").WithHint("remove %s from the tap's config", settingBatch)
	}
	encoding := parseObject(r.message.encoding)
	for _, address := range manifest {
		file, isLocal := localPath(address)
		switch {
		case s == nil:
		case !isLocal:
			shown, _, _ := strings.Cut(address, "?") // a query may hold a signature
			return protocol.Configf("stream %s: the tap put its rows at %.200q, which is not a local file", s.id, shown).
				WithHint("set %s.storage.root to a folder such as file:///tmp/batches, or remove %[1]s", settingBatch)
		default:
			if err := r.batchFile(s, file, encoding); err != nil {
				return err
			}
		}
		if isLocal {
			r.files.DiscardPath(file)
		}
	}
	r.batching, r.lastBatch = true, s
	if s != nil {
		s.seen = true
	}
	return nil
}

// localPath returns the absolute path that an address in a manifest names.
func localPath(address string) (file string, isLocal bool) {
	if path.IsAbs(address) {
		return address, true
	}
	u, err := url.Parse(address)
	if err != nil {
		return "", false
	}
	return u.Path, u.Scheme == "file" && (u.Host == "" || u.Host == "localhost") && path.IsAbs(u.Path)
}

func (r *reader) batchFile(s *stream, file string, encoding object) error {
	format, compression := encoding.text("format"), encoding.text("compression")
	if format != "jsonl" {
		return protocol.Configf("stream %s: the tap sent a BATCH in the format %.40q, and only jsonl is read", s.id, format).
			WithHint("set %s.encoding.format to jsonl, or remove %[1]s", settingBatch)
	}
	if compression != "" && compression != "none" && compression != "gzip" {
		return protocol.Configf("stream %s: the tap sent a BATCH with the compression %.40q", s.id, compression).
			WithHint("set %s.encoding.compression to gzip or none", settingBatch)
	}
	if err := r.ctx.Err(); err != nil {
		return err
	}
	unreadable := func(err error) error {
		return &protocol.Failure{
			Kind: protocol.SystemError, Message: fmt.Sprintf("stream %s: cannot read the batch %.200q", s.id, file), Err: err,
			Hint: "no state after it was saved; remove " + settingBatch + " from the tap's config, so that it prints its rows",
		}
	}
	f, err := r.files.OpenPath(file)
	if err != nil {
		return unreadable(err)
	}
	defer f.Close()
	var text io.Reader = f
	// The SDK compresses whatever its message says, and names the file accordingly.
	if compression == "gzip" || strings.HasSuffix(file, ".gz") {
		if text, err = gzip.NewReader(f); err != nil {
			return unreadable(err)
		}
	}
	lines := protocol.NewLineReader(text)
	lines.BeforeRead = r.flush
	for {
		line, err := lines.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return unreadable(err)
		case len(bytes.TrimSpace(line)) == 0:
			continue
		case !r.message.scanRecord(line):
			return unreadable(errors.New("a line is not a JSON object"))
		}
		if err := r.record(s); err != nil {
			return err
		}
	}
}
