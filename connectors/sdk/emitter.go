package sdk

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

// An Emitter sends one stream's records. It blocks while its reader is behind;
// stop at its first error. It is not safe for concurrent use.
type Emitter struct {
	ctx    context.Context
	run    *readRun
	id     protocol.StreamID
	prefix []byte
	// status is the last that was sent. It goes from STARTED through RUNNING, at the first record, to an end.
	status    protocol.Status
	uncounted int64 // records since the last checkpoint that was sent

	checkpoints checkpointPolicy
	// unsent is the latest checkpoint, if it was passed over.
	unsent json.RawMessage
	// lastSent is when the last checkpoint or status was sent.
	lastSent time.Time
}

// A checkpointPolicy says which of a stream's checkpoints are sent.
type checkpointPolicy int

const (
	// noCheckpoints is for a read that never resumes.
	noCheckpoints checkpointPolicy = iota
	everyCheckpoint
	// lastCheckpoint is for a stream that commits only at its end. Of the others, one is sent
	// after each keepAliveInterval, since the runner stops a source that sends nothing.
	lastCheckpoint
)

const keepAliveInterval = 10 * time.Second

// Record emits v, which must encode to a JSON object.
func (e *Emitter) Record(v any) error {
	data, err := protocol.Marshal(v)
	if err != nil {
		return err
	}
	return e.Raw(data)
}

// Raw emits a record that is already a JSON object. It does not keep data.
func (e *Emitter) Raw(data []byte) error { return e.RawWithMeta(data, nil) }

// RawWithMeta is [Emitter.Raw] for a record with values that were changed or
// that JSON cannot carry exactly. meta may be nil.
func (e *Emitter) RawWithMeta(data []byte, meta *protocol.RecordMeta) (err error) {
	if len(data) == 0 || data[0] != '{' {
		return errors.New("a record must be a JSON object")
	}
	if bytes.IndexByte(data, '\n') >= 0 { // in valid JSON it can only be white space
		data = bytes.ReplaceAll(data, []byte("\n"), []byte(" "))
	}
	var rawMeta []byte
	if meta != nil {
		if rawMeta, err = protocol.Marshal(meta); err != nil {
			return err
		}
	}
	if err := e.count(); err != nil {
		return err
	}
	return e.run.out.record(e.prefix, data, rawMeta)
}

// count notes a record that is about to be sent.
func (e *Emitter) count() error {
	if err := e.ctx.Err(); err != nil {
		return err
	}
	if e.status != protocol.StatusRunning && !e.hasEnded() {
		if err := e.report(protocol.StatusRunning); err != nil {
			return err
		}
	}
	e.uncounted++
	e.run.uncounted++
	return nil
}

// Typed reports whether a [RowEmitter] sends its rows in the binary codec. A source
// that has its values as JSON anyway gains nothing from one unless it does.
func (e *Emitter) Typed() bool { return e.run.catalog.Lighter != nil && e.run.catalog.Lighter.Rows }

// Rows returns the emitter of records that have these columns. They keep their order with all others.
func (e *Emitter) Rows(columns ...string) *RowEmitter {
	return &RowEmitter{stream: e, batch: row.Batch{Stream: e.id, Columns: columns}, objects: row.NewObjectEncoder(columns)}
}

// A RowEmitter sends records as typed values: in the binary codec if the destination takes it, and otherwise as JSON.
type RowEmitter struct {
	stream  *Emitter
	batch   row.Batch
	objects *row.ObjectEncoder
	data    []byte
}

// Row emits a value for each column. It does not keep them.
func (r *RowEmitter) Row(values ...row.Value) error {
	if len(values) != len(r.batch.Columns) {
		return fmt.Errorf("a row has %d values for %d columns", len(values), len(r.batch.Columns))
	}
	if !r.stream.Typed() {
		return r.RowWithMeta(values, nil)
	}
	if err := r.stream.count(); err != nil {
		return err
	}
	return r.stream.run.out.row(&r.batch, values)
}

// RowWithMeta is [Emitter.RawWithMeta] for typed values. Such a record is always a JSON line.
func (r *RowEmitter) RowWithMeta(values []row.Value, meta *protocol.RecordMeta) error {
	r.data = r.objects.Append(r.data[:0], values)
	return r.stream.RawWithMeta(r.data, meta)
}

// Checkpoint marks a place to resume, after all records so far. state must
// encode to a JSON object; it comes back as [Request.State] once the
// destination has committed those records. In a full refresh it does nothing.
// In a reload, which commits only at its end, all but the last may be passed over.
func (e *Emitter) Checkpoint(state any) error {
	if e.checkpoints == noCheckpoints {
		return nil
	}
	blob, err := protocol.Marshal(state)
	if err != nil {
		return err
	}
	switch {
	case e.run.global:
		e.run.states[e.id] = blob
		return e.run.sendGlobal()
	case e.WantsCheckpoint():
		return e.sendCheckpoint(blob)
	}
	e.unsent = blob
	return nil
}

// WantsCheckpoint reports whether a checkpoint would be sent now. A source whose state is
// large can ask, to spare the work of making it. It must still give the one after its last record.
func (e *Emitter) WantsCheckpoint() bool {
	if e.checkpoints == lastCheckpoint {
		return e.run.global || time.Since(e.lastSent) >= keepAliveInterval
	}
	return e.checkpoints == everyCheckpoint
}

func (e *Emitter) sendCheckpoint(blob json.RawMessage) error {
	s := protocol.NewStreamState(e.id, blob)
	s.SourceStats = protocol.Stats(e.uncounted)
	e.uncounted = 0
	e.unsent = nil
	e.lastSent = time.Now()
	return e.run.out.send(&protocol.Message{Type: protocol.TypeState, State: s})
}

// Estimate says about how many records the stream will have in this sync.
func (e *Emitter) Estimate(rows int64) {
	_ = e.run.out.send(protocol.Trace{Type: protocol.TraceEstimate, Estimate: &protocol.Estimate{
		Name: e.id.Name, Namespace: e.id.Namespace, Type: protocol.EstimateStream, Rows: &rows,
	}}.Message()) // the next record reports it
}

func (e *Emitter) report(status protocol.Status) error {
	e.status = status
	e.lastSent = time.Now()
	return e.run.out.send(protocol.StatusMessage(e.id, status))
}

func (e *Emitter) hasEnded() bool {
	return e.status == protocol.StatusComplete || e.status == protocol.StatusIncomplete
}

// end sends the stream's last status, unless it has been sent. A stream that is complete first gets its last checkpoint.
func (e *Emitter) end(status protocol.Status) error {
	if e.hasEnded() {
		return nil
	}
	if status == protocol.StatusComplete && e.unsent != nil {
		if err := e.sendCheckpoint(e.unsent); err != nil {
			return err
		}
	}
	e.unsent = nil
	return e.report(status)
}
