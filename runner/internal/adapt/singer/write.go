package singer

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/launch"
)

// A writer turns a destination's input into a target's.
type writer struct {
	*session
	sinks  []*sink
	byID   map[protocol.StreamID]*sink
	last   *sink // of the previous record
	echoes echoes
	// version is that of this run's rows.
	version int64
	// fed is set once the target has been given all of the input.
	fed atomic.Bool

	scanner protocol.Scanner
	out     *bufio.Writer
	// emittedAt is that of the previous record, and extracted what it became.
	emittedAt, extracted []byte
}

// A sink is one stream of a write.
type sink struct {
	protocol.ConfiguredStream
	schema object
	// prefix and suffix go around the data of each record.
	prefix, suffix []byte
	marksDeletes   bool
}

func (s *session) write() error {
	configured, err := s.configuredCatalog()
	if err != nil {
		return err
	}
	w, err := newWriter(s, configured)
	if err != nil {
		return err
	}
	var fedInTime bool
	err = s.run(launch.Command{Stdin: true}, func(p launch.Process) error {
		fault := make(chan error)
		go func() {
			err := w.feed(s.stdin.r, p.Stdin())
			if err != nil && !errors.Is(err, io.ErrClosedPipe) {
				p.Stop(faultGrace) // it must not take the end of its input for a whole one
			} else {
				err = nil
			}
			s.stdin.r.Close()
			p.Stdin().Close()
			fault <- err
		}()
		err := w.listen(p.Stdout())
		if err != nil {
			p.Stop(faultGrace)
		}
		_, _ = p.Wait() // the caller looks at the outcome
		fedInTime = w.fed.Load()
		s.stdin.r.Close()
		return errors.Join(err, <-fault)
	})
	switch {
	case err != nil:
		return err
	case !fedInTime:
		return errors.New("it exited before the end of its input")
	case s.ignoredActivation.Load():
		return protocol.CodeCannotReplace.Refusef("the target ignored ACTIVATE_VERSION, so it now holds the old rows beside the new ones").
			WithHint("it cannot replace rows: list its capabilities in a descriptor file, without activate-version")
	}
	return w.confirm(w.echoes.latest())
}

func newWriter(s *session, configured *protocol.ConfiguredCatalog) (*writer, error) {
	w := &writer{session: s, byID: map[protocol.StreamID]*sink{}, version: time.Now().UnixMilli()}
	byName := map[string]protocol.StreamID{}
	for _, c := range configured.Streams {
		id := c.Stream.ID()
		if other, taken := byName[id.Name]; taken {
			return nil, protocol.CodeNameClash.Refusef("Singer has no namespaces, so streams %s and %s would be written as one", other, id).
				WithHint(`give them names of their own with "as", such as "{namespace}_{stream}"`)
		}
		k, f := w.newSink(c)
		if f != nil {
			f.Message = fmt.Sprintf("stream %s: %s", id, f.Message)
			return nil, f
		}
		byName[id.Name], w.byID[id], w.sinks = id, k, append(w.sinks, k)
		w.scanner.SplitData = w.scanner.SplitData || k.marksDeletes
	}
	return w, nil
}

func (w *writer) newSink(c protocol.ConfiguredStream) (*sink, *protocol.Failure) {
	p, cfg := w.plugin, w.config
	key, flat := flatKey(c.PrimaryKey)
	switch {
	case c.DestinationMode == protocol.AppendDedup && !flat:
		return nil, protocol.Configf("a target cannot upsert by a nested key").WithHint("name top-level columns with --key, or use mode append")
	case c.Replaces() && !p.can(canActivate):
		return nil, protocol.CodeCannotReplace.Refusef("the target does not declare activate-version, so it cannot replace rows").
			WithHint("if it does act on ACTIVATE_VERSION, say so under capabilities in a descriptor file; " +
				"otherwise load the stream under a new name, with \"as\" in a new connection, which leaves the old rows as they are")
	case c.Replaces() && (cfg.is(settingActivate, "false") || p.hasSetting(settingMetadata) && !cfg.is(settingMetadata, "true")):
		return nil, protocol.CodeCannotReplace.Refusef("as the target is set up, it would keep the rows that are to be replaced").
			WithHint("set %s and %s to true in its config", settingMetadata, settingActivate)
	case !c.Replaces() && p.hasSetting(settingMethod) && cfg.text(settingMethod) == "overwrite":
		return nil, protocol.Configf("with %s overwrite the target would drop the rows of earlier runs", settingMethod).
			WithHint("remove that from its config, or use mode overwrite")
	case c.Replaces() && p.hasSetting(settingDelete) && !cfg.is(settingDelete, "true"):
		w.notify(protocol.Notice{Kind: protocol.NoticeWarning, Message: "the target marks replaced rows in " + fieldDeletedAt + "; set " + settingDelete + " in its config to remove them"})
	}
	if !flat || c.DestinationMode == protocol.Append { // a target would merge the rows that share a key
		key = []string{}
	}
	schema := schemaForTarget(c.Stream.JSONSchema)
	declared := parseObject(c.Stream.JSONSchema).child("properties")
	k := &sink{ConfiguredStream: c, marksDeletes: declared.has(protocol.FieldCDCDeletedAt) && !declared.has(fieldDeletedAt)}
	k.schema = k.message(typeSchema).with("schema", schema).with("key_properties", key)
	if len(c.CursorField) == 1 {
		k.schema = k.schema.with("bookmark_properties", c.CursorField)
	}
	k.prefix = append(protocol.AppendString([]byte(`{"type":"RECORD","stream":`), c.Stream.Name), `,"record":`...)
	// The SDK never removes a row that has no version. Other targets hide a version until it is activated.
	if c.Replaces() || p.can(canActivate) && p.hasSetting(settingMetadata) {
		k.suffix = fmt.Appendf(nil, `,"version":%d`, w.version)
	}
	return k, nil
}

func (k *sink) message(kind string) object {
	return object{}.with("type", kind).with("stream", k.Stream.Name)
}

// feed writes the schemas and then the input. Its error is [io.ErrClosedPipe] if the target has gone.
func (w *writer) feed(input io.Reader, stdin io.Writer) error {
	w.out = bufio.NewWriterSize(stdin, flushSize)
	for _, k := range w.sinks {
		w.put(k.schema)
	}
	lines := protocol.NewLineReader(input)
	lines.BeforeRead = w.flush
	for {
		line, err := lines.Next()
		if errors.Is(err, io.EOF) {
			err = w.flush()
			w.fed.Store(err == nil)
			return err
		}
		if err == nil {
			err = w.line(line)
		}
		if err != nil {
			return err
		}
	}
}

func (w *writer) flush() error {
	if w.out.Flush() != nil {
		return io.ErrClosedPipe
	}
	return nil
}

func (w *writer) put(message object) { _, _ = w.out.Write(append(message.raw(), '\n')) } // flush reports it

func (w *writer) line(line []byte) error {
	if w.scanner.Scan(line) == nil && w.scanner.IsRecord {
		return w.record()
	}
	m, err := protocol.Decode(line)
	switch {
	case len(bytes.TrimSpace(line)) == 0:
	case err != nil || m.Type == protocol.TypeRecord:
		return fmt.Errorf("its input has a line of %d bytes that is not a message", len(line))
	case m.Type == protocol.TypeState:
		w.put(object{}.with("type", typeState).with("value", object{}.with(checkpointKey, w.echoes.expect(m.State, line))))
	case m.Type == protocol.TypeTrace && m.Trace.StreamStatus != nil && m.Trace.StreamStatus.Status == protocol.StatusComplete:
		if k := w.byID[m.Trace.StreamStatus.Stream.ID()]; k != nil && k.Replaces() {
			w.put(k.message(typeActivate).with("version", w.version))
		}
	}
	return nil
}

func (w *writer) record() error {
	sc, k := &w.scanner, w.last
	if k == nil || k.Stream.Name != string(sc.Stream) || k.Stream.Namespace != string(sc.Namespace) {
		if k = w.byID[protocol.StreamID{Name: string(sc.Stream), Namespace: string(sc.Namespace)}]; k == nil {
			return fmt.Errorf("its input has a record of stream %s, which is not in the catalog", sc.Stream)
		}
		w.last = k
	}
	if !bytes.Equal(sc.EmittedAt, w.emittedAt) {
		w.emittedAt, w.extracted = append(w.emittedAt[:0], sc.EmittedAt...), w.extracted[:0]
		if millis, err := strconv.ParseInt(string(w.emittedAt), 10, 64); err == nil {
			w.extracted = append(time.UnixMilli(millis).UTC().AppendFormat(append(w.extracted, `,"time_extracted":"`...), time.RFC3339Nano), '"')
		}
	}
	// A write's error is kept for flush.
	_, _ = w.out.Write(k.prefix)
	_, _ = w.out.Write(sc.Data[:len(sc.Data)-1])
	if k.marksDeletes {
		for _, f := range sc.Fields {
			if string(f.Name) == protocol.FieldCDCDeletedAt {
				_, _ = w.out.WriteString(`,"` + fieldDeletedAt + `":`)
				_, _ = w.out.Write(f.Value)
			}
		}
	}
	_ = w.out.WriteByte('}')
	_, _ = w.out.Write(k.suffix)
	_, _ = w.out.Write(w.extracted)
	_, _ = w.out.WriteString("}\n")
	return nil
}
