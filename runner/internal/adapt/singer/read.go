package singer

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"

	"github.com/go-faster/jx"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/launch"
)

// flushSize is how many bytes of records are gathered for one write.
const flushSize = 128 << 10

// A reader turns a tap's messages into a source's.
type reader struct {
	*session
	catalog *catalog
	streams []*stream
	// byName has the names in messages so far. A stream that was not selected is nil.
	byName map[string]*stream
	// shared is the part of the state that names no stream, and latest the tap's last state.
	shared sharedState
	latest json.RawMessage
	// leftOut holds the streams that were asked for and cannot be read.
	leftOut []streamFailure
	options protocol.CatalogOptions
	spoke   bool
	skipped map[string]bool // types of message

	// files reads what the tap has written for a BATCH. It is nil if the launcher cannot.
	files launch.PathReader
	// batching says that the tap puts rows into files, and lastBatch is the stream whose BATCH came after the last state.
	batching  bool
	lastBatch *stream

	message message
	stamper stamper
	dec     jx.Decoder
	out     []byte // whole lines that are not yet written
}

func (s *session) configuredCatalog() (*protocol.ConfiguredCatalog, error) {
	var configured protocol.ConfiguredCatalog
	if err := json.Unmarshal(s.file("catalog.json"), &configured); err != nil {
		return nil, protocol.Configf("the catalog cannot be read: %v", err)
	}
	return &configured, nil
}

func (s *session) read() error {
	configured, err := s.configuredCatalog()
	if err != nil {
		return err
	}
	d, ok := s.launcher.catalogs.get(s.discoveryKey())
	if !ok {
		if d, err = s.runDiscovery(); err != nil {
			return err
		}
	}
	r, err := newReader(s, d.catalog, configured)
	if err != nil {
		return err
	}
	defer r.dropSpools()
	if len(r.streams) == 0 {
		return r.finish(false)
	}

	var cmd launch.Command
	add := func(flag string, data []byte) {
		if s.plugin.can(flag) && data != nil {
			cmd.Files = append(cmd.Files, launch.File{Flag: "--" + flag, Name: flag + ".json", Data: data})
		}
	}
	selection, state := d.selection(r.streams).raw(), tapState(r.shared, r.streams)
	add(takesCatalog, selection)
	add(takesProperties, selection)
	add(takesState, state)
	err = s.run(cmd, func(p launch.Process) error {
		r.files, _ = p.(launch.PathReader)
		return r.translate(p.Stdout())
	})
	if err != nil {
		return err
	}
	return r.finish(state != nil)
}

func newReader(s *session, c *catalog, configured *protocol.ConfiguredCatalog) (r *reader, err error) {
	r = &reader{session: s, catalog: c, byName: map[string]*stream{}, skipped: map[string]bool{}}
	r.batching = len(s.config.child(settingBatch)) > 0
	if configured.Lighter != nil {
		r.options = *configured.Lighter
	}
	if r.streams, err = c.choose(configured); err != nil {
		return nil, err
	}
	if r.options.Preview {
		r.avoidLog()
	}
	if r.shared, err = c.resume(s.file("state.json"), r.streams); err != nil {
		return nil, err
	}
	r.recoverBehind()
	return r, nil
}

type streamFailure struct {
	id      protocol.StreamID
	failure *protocol.Failure
}

// leaveOut takes a stream out of the read. It fails at the end, and keeps its saved state.
func (r *reader) leaveOut(s *stream, why *protocol.Failure) {
	r.streams = slices.DeleteFunc(r.streams, func(other *stream) bool { return other == s })
	r.leftOut = append(r.leftOut, streamFailure{s.id, why})
}

func (r *reader) warn(s *stream, format string, args ...any) {
	r.emit(protocol.Notice{Kind: protocol.NoticeWarning, Stream: s.id, Message: fmt.Sprintf(format, args...)}.Trace())
}

func (r *reader) translate(stdout io.Reader) error {
	lines := protocol.NewLineReader(stdout)
	lines.BeforeRead = r.flush
	for {
		line, err := lines.Next()
		if _, tooLong := errors.AsType[*protocol.LineTooLongError](err); tooLong {
			return protocol.Configf("%v", err).WithHint("leave out the column with the large values")
		} else if errors.Is(err, io.EOF) {
			return r.flush()
		} else if err != nil {
			return err
		}
		if err := r.line(line); err != nil {
			return errors.Join(err, r.flush())
		}
	}
}

func (r *reader) flush() (err error) {
	if len(r.out) > 0 {
		_, err = r.stdout.w.Write(r.out)
	}
	if r.out = r.out[:0]; cap(r.out) > 8*flushSize { // one long line does not keep its memory
		r.out = nil
	}
	return err
}

// emit adds a message after the records so far.
func (r *reader) emit(m *protocol.Message) {
	r.out = append(append(r.out, encode(m)...), '\n')
}

// errCutOff is a broken line. If the tap has also failed, that is the cause.
var errCutOff = errors.New("it printed a message that is cut off or malformed")

var meantAsMessage = regexp.MustCompile(`^\s*\{\s*("|$)|(?i)"(RECORD|STATE|SCHEMA|ACTIVATE_VERSION|BATCH)"`)

func malformed(line []byte) error {
	return &protocol.Failure{
		Kind: protocol.SystemError, Err: fmt.Errorf("%w (%d bytes)", errCutOff, len(line)),
		Hint: "the tap prints other text to stdout in the middle of a message; nothing after that line was saved",
	}
}

func (r *reader) line(line []byte) error {
	m := &r.message
	if m.scan(line) != nil {
		if meantAsMessage.Match(line) {
			return malformed(line)
		}
		r.log(line)
		return nil
	}
	switch string(m.kind) {
	case typeRecord, typeSchema, typeActivate, typeBatch:
	case typeState:
		if m.value != nil {
			r.spoke, r.latest = true, bytes.Clone(m.value)
			r.checkpoint()
			r.lastBatch = nil
		}
		return nil
	default:
		if kind := fmt.Sprintf("%.40q", m.kind); !r.skipped[kind] && len(r.skipped) < maxMetrics {
			r.skipped[kind] = true
			r.log([]byte("skipping messages of type " + kind))
		}
		return nil
	}
	s, known := r.byName[string(m.stream)]
	if !known {
		var err error
		if s, err = r.find(); err != nil {
			return err
		}
	}
	r.spoke = true
	if string(m.kind) == typeBatch && m.manifest != nil {
		return r.batch(s)
	}
	if s == nil {
		return nil
	}
	s.seen = true
	switch {
	case m.record != nil && string(m.kind) == typeRecord:
		return r.record(s)
	case m.schema != nil && string(m.kind) == typeSchema:
		r.compareSchema(s)
		return nil
	case m.version != nil && string(m.kind) == typeActivate:
		return r.activate(s, string(m.version))
	}
	return malformed(line)
}

// find returns the selected stream that the message names, or nil.
func (r *reader) find() (*stream, error) {
	name := string(r.message.stream)
	entries := r.catalog.byName[name]
	matches := slices.DeleteFunc(slices.Clone(r.streams), func(s *stream) bool { return !slices.Contains(entries, s.entry) })
	kind := string(r.message.kind)
	switch {
	case len(matches) > 1:
		return nil, protocol.Configf("the tap calls both %s and %s %q, so their rows cannot be told apart", matches[0].id, matches[1].id, name).
			WithHint("sync them in separate connections")
	case len(matches) == 1:
		r.byName[name] = matches[0]
	case entries != nil:
		r.byName[name] = nil
		r.log(fmt.Appendf(nil, "leaving out stream %s, which is not selected", entries[0].id))
	case kind == typeRecord || kind == typeBatch:
		// Its rows may be a selected stream's under another name, and the state would move past them.
		return nil, protocol.Configf("the tap sent rows of stream %.100q, which is not in its catalog", name).
			WithHint(`rename streams with "as" and not in the tap's config, or list the stream in a descriptor file`)
	}
	return r.byName[name], nil
}

func (r *reader) record(s *stream) error {
	m := &r.message
	if m.version != nil && string(m.version) != s.current {
		if err := r.meet(s, string(m.version)); err != nil {
			return err
		}
	}
	s.hasRows = true
	if s.phase == logStarting {
		s.phase = logFollowing
	}
	start := len(r.out)
	r.out = append(r.out, s.prefix...)
	if s.marksDeletes && bytes.Contains(m.record, []byte(fieldDeletedAt)) {
		r.appendDelete(m.record)
	} else {
		r.out = append(r.out, m.record...)
	}
	r.out = protocol.AppendRecordEnd(r.out, r.stamper.stamp(m.extracted), nil)
	if s.spool != nil && string(m.version) != s.held {
		_, err := s.spool.Write(r.out[start:])
		r.out = r.out[:start]
		if s.spooled%aliveEvery == 0 {
			r.emit(protocol.Notice{Kind: protocol.NoticeAlive}.Trace())
		}
		s.spooled++
		return err
	}
	if len(r.out) >= flushSize {
		return r.flush()
	}
	return nil
}

// appendDelete appends a record with Singer's mark of a delete renamed to the protocol's.
func (r *reader) appendDelete(record []byte) {
	separator := byte('{')
	r.dec.ResetBytes(record)
	_ = r.dec.ObjBytes(func(d *jx.Decoder, key []byte) error { // it has been scanned
		r.out = append(r.out, separator)
		if string(key) == fieldDeletedAt {
			r.out = protocol.AppendString(r.out, protocol.FieldCDCDeletedAt)
		} else {
			r.out = protocol.AppendString(r.out, key)
		}
		value, err := d.Raw()
		r.out, separator = append(append(r.out, ':'), value...), ','
		return err
	})
	r.out = append(r.out, '}')
}
