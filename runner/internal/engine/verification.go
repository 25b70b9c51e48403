package engine

import (
	"errors"
	"slices"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/connector"
	"github.com/lighterdata/lighter/runner/internal/store"
	"github.com/lighterdata/lighter/runner/internal/verify"
)

// A Verdict is how a comparison came out.
type Verdict string

// The verdicts.
const (
	Equal     Verdict = "equal"
	Different Verdict = "different"
	// NotCompared means that there was an error, or that the pair cannot be compared.
	NotCompared Verdict = "failed"
)

// A Verification says whether a copy is right. Its text is masked.
type Verification struct {
	Connection string  `json:"connection,omitempty"`
	Status     Verdict `json:"status"`
	// JobID is that of a repair.
	JobID    int64                `json:"job_id,omitempty"`
	Seconds  float64              `json:"seconds"`
	Streams  []StreamVerification `json:"streams"`
	Warnings []string             `json:"warnings,omitempty"`
	Error    *Problem             `json:"error,omitempty"`
	// OfLastFile says that the source is only the last of the files that were loaded one after another.
	OfLastFile bool `json:"-"`
}

// A StreamVerification is one stream's part of a [Verification].
type StreamVerification struct {
	Name      string  `json:"name"`
	Namespace string  `json:"namespace"`
	Status    Verdict `json:"status"`
	// Compared says what was held against what.
	Compared string `json:"compared,omitempty"`
	verify.Result
	// Repaired is what was wrong before a repair. The other figures are from after it.
	Repaired *verify.Counts `json:"repaired,omitempty"`
	Error    string         `json:"error,omitempty"`

	// NeedsRun says that the destination has no load of the stream for a repair to add to.
	NeedsRun bool `json:"-"`
	// KeepsExtra says that a repair would leave its extra rows, as it does in an appended stream.
	KeepsExtra bool `json:"-"`
}

// ID returns the source's name for the stream.
func (s *StreamVerification) ID() protocol.StreamID {
	return protocol.StreamID{Name: s.Name, Namespace: s.Namespace}
}

func newStreamVerification(id protocol.StreamID, compared string, result verify.Result) StreamVerification {
	s := StreamVerification{Name: id.Name, Namespace: id.Namespace, Status: Equal, Compared: compared, Result: result}
	switch {
	case result.Err != nil:
		s.Status, s.Result = NotCompared, verify.Result{Err: result.Err}
	case result.Total() > 0:
		s.Status = Different
	}
	return s
}

// verification sums up the job's comparisons. err is what went wrong beyond the streams' own errors.
func (j *job) verification(streams []StreamVerification, err error) *Verification {
	run := j.tally.snapshot(store.Running, nil)
	v := &Verification{Connection: j.conn.Name, Status: Equal, JobID: run.JobID, Seconds: run.Seconds, Warnings: run.Warnings}
	v.Streams = append([]StreamVerification{}, streams...)
	v.OfLastFile = j.conn.SourceAlias != ""
	for _, stream := range troubledStreams(err) {
		if !slices.ContainsFunc(streams, func(s StreamVerification) bool { return s.ID() == stream.ID() }) {
			v.Streams = append(v.Streams, stream)
		}
	}
	for i := range v.Streams {
		s := &v.Streams[i]
		if s.Err != nil {
			s.Error = j.Masker.Mask(s.Err.Error())
		}
		for i, example := range s.Examples {
			s.Examples[i].Key = j.Masker.Mask(example.Key)
		}
		if s.Status == Different {
			v.Status = Different
		}
	}
	for _, s := range streams {
		err = errors.Join(err, s.Err)
	}
	if err != nil {
		v.Status, v.Error = NotCompared, Describe(err, j.Masker)
	}
	return v
}

// troubledStreams returns those that an error names.
func troubledStreams(err error) (streams []StreamVerification) {
	add := func(id protocol.StreamID, why error) {
		if id != (protocol.StreamID{}) {
			streams = append(streams, newStreamVerification(id, "", verify.Result{Err: why}))
		}
	}
	for _, q := range questionsIn(err) {
		add(q.Stream, errors.New(q.Message))
	}
	for _, cause := range split(err) {
		if failure, ok := errors.AsType[*connector.Error](cause); ok {
			add(failure.Stream, cause)
		}
	}
	return streams
}
