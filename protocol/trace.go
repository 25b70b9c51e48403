package protocol

import (
	"encoding/json"
	"strconv"
	"time"
)

// TraceType names the body that a [Trace] carries.
type TraceType string

// The trace types.
const (
	TraceError        TraceType = "ERROR"
	TraceEstimate     TraceType = "ESTIMATE"
	TraceStreamStatus TraceType = "STREAM_STATUS"
	TraceAnalytics    TraceType = "ANALYTICS"
)

// A Trace reports on a run.
type Trace struct {
	Type         TraceType     `json:"type"`
	EmittedAt    json.Number   `json:"emitted_at"`
	Error        *ErrorTrace   `json:"error,omitempty"`
	Estimate     *Estimate     `json:"estimate,omitempty"`
	StreamStatus *StreamStatus `json:"stream_status,omitempty"`
	Analytics    *Analytics    `json:"analytics,omitempty"`
	Extra        Extra         `json:",embed"`
}

// Now returns the present as an emitted_at value.
func Now() json.Number { return json.Number(strconv.FormatInt(time.Now().UnixMilli(), 10)) }

// Message stamps t with the present and wraps it.
func (t Trace) Message() *Message {
	t.EmittedAt = Now()
	return &Message{Type: TypeTrace, Trace: &t}
}

// An ErrorTrace says why a command or one stream failed.
type ErrorTrace struct {
	Message         string      `json:"message"`
	InternalMessage string      `json:"internal_message,omitempty"`
	StackTrace      string      `json:"stack_trace,omitempty"`
	FailureType     FailureKind `json:"failure_type,omitempty"`
	Stream          *Descriptor `json:"stream_descriptor,omitempty"`
	// Code is [Failure.Code].
	Code Code `json:"lighter_code,omitempty"`
	// Hint says what to do next.
	Hint string `json:"lighter_hint,omitempty"`
	// MayPass is [Failure.MayPass].
	MayPass bool  `json:"lighter_may_pass,omitempty"`
	Extra   Extra `json:",embed"`
}

// What an [Estimate] covers.
const (
	EstimateStream = "STREAM"
	EstimateSync   = "SYNC"
)

// An Estimate predicts the size of a stream or of the whole sync.
type Estimate struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace,omitempty"`
	Type      string `json:"type"`
	Rows      *int64 `json:"row_estimate,omitempty"`
	Bytes     *int64 `json:"byte_estimate,omitempty"`
	Extra     Extra  `json:",embed"`
}

// Status is how far a source has come with a stream.
type Status string

// The stream statuses.
const (
	StatusStarted    Status = "STARTED"
	StatusRunning    Status = "RUNNING"
	StatusComplete   Status = "COMPLETE"
	StatusIncomplete Status = "INCOMPLETE"
)

// A StreamStatus reports a stream's progress.
type StreamStatus struct {
	Stream  Descriptor     `json:"stream_descriptor"`
	Status  Status         `json:"status"`
	Reasons []StatusReason `json:"reasons,omitempty"`
	Extra   Extra          `json:",embed"`
}

// StatusMessage returns the trace that gives a stream's status.
func StatusMessage(id StreamID, status Status, reasons ...StatusReason) *Message {
	return Trace{
		Type:         TraceStreamStatus,
		StreamStatus: &StreamStatus{Stream: id.Descriptor(), Status: status, Reasons: reasons},
	}.Message()
}

// ReasonRateLimited is the only type of [StatusReason].
const ReasonRateLimited = "RATE_LIMITED"

// A StatusReason explains a status.
type StatusReason struct {
	Type        string       `json:"type"`
	RateLimited *RateLimited `json:"rate_limited,omitempty"`
	Extra       Extra        `json:",embed"`
}

// RateLimited says until when a connector waits, in Unix milliseconds.
type RateLimited struct {
	QuotaReset int64 `json:"quota_reset,omitempty"`
	Extra      Extra `json:",embed"`
}

// Analytics is a free-form measurement. Lighter's connectors carry a [Notice]
// in it, which other runners ignore.
type Analytics struct {
	Type   string  `json:"type"`
	Value  string  `json:"value,omitempty"`
	Notice *Notice `json:"lighter,omitempty"`
	Extra  Extra   `json:",embed"`
}

// NoticeKind says how the runner treats a [Notice].
type NoticeKind string

// The kinds of notice.
const (
	// NoticeWarning is a Message that the user should read.
	NoticeWarning NoticeKind = "warning"
	// NoticeSchemaChange is a Message about a column that was added, kept or widened.
	NoticeSchemaChange NoticeKind = "schema_change"
	// NoticeFlagged adds Value to the stream's count of rows that hold a changed value.
	NoticeFlagged NoticeKind = "flagged"
	// NoticeMetric sets the figure named by Message, such as "retained_wal_bytes", to Value.
	NoticeMetric NoticeKind = "metric"
	// NoticeAlive says that a connector is working although it has nothing to send.
	NoticeAlive NoticeKind = "alive"
	// NoticeLag says that all which the source committed up to Value milliseconds ago is confirmed. It counts as [NoticeAlive] too.
	NoticeLag NoticeKind = "lag"
	// NoticeNewStream says that a source which follows its log has come to offer Stream.
	NoticeNewStream NoticeKind = "new_stream"
)

// A Notice is something for the run's summary. It never holds row values.
type Notice struct {
	Kind    NoticeKind `json:"kind"`
	Stream  StreamID   `json:"stream,omitzero"`
	Message string     `json:"message,omitempty"`
	Value   int64      `json:"value,omitempty"`
	// Column names the one that a schema change has added or kept.
	Column string `json:"column,omitempty"`
	// IfSelected marks a check's warning that matters only to a user who selects the stream.
	IfSelected bool `json:"if_selected,omitempty"`
}

// IsAlive reports whether m is a notice that shows a connector to be working.
func (m *Message) IsAlive() bool {
	if m.Trace == nil || m.Trace.Analytics == nil || m.Trace.Analytics.Notice == nil {
		return false
	}
	kind := m.Trace.Analytics.Notice.Kind
	return kind == NoticeAlive || kind == NoticeLag
}

// Trace returns the message that carries n.
func (n Notice) Trace() *Message {
	return Trace{
		Type:      TraceAnalytics,
		Analytics: &Analytics{Type: "lighter." + string(n.Kind), Value: n.Message, Notice: &n},
	}.Message()
}
