package protocol

import (
	"encoding/json"
	"fmt"
)

// MessageType names the body that a [Message] carries.
type MessageType string

// The message types. The last three exist only inside a session.
const (
	TypeRecord             MessageType = "RECORD"
	TypeState              MessageType = "STATE"
	TypeLog                MessageType = "LOG"
	TypeSpec               MessageType = "SPEC"
	TypeConnectionStatus   MessageType = "CONNECTION_STATUS"
	TypeCatalog            MessageType = "CATALOG"
	TypeTrace              MessageType = "TRACE"
	TypeControl            MessageType = "CONTROL"
	TypeDestinationCatalog MessageType = "DESTINATION_CATALOG"
	TypeReply              MessageType = "LIGHTER_REPLY"
	TypeSplitEnd           MessageType = "LIGHTER_SPLIT_END"
	TypeEvolution          MessageType = "LIGHTER_EVOLUTION"
)

// A Message is one line of a connector's input or output.
type Message struct {
	Type               MessageType         `json:"type"`
	Record             *Record             `json:"record,omitempty"`
	State              *State              `json:"state,omitempty"`
	Log                *Log                `json:"log,omitempty"`
	Spec               *Spec               `json:"spec,omitempty"`
	ConnectionStatus   *ConnectionStatus   `json:"connectionStatus,omitempty"`
	Catalog            *Catalog            `json:"catalog,omitempty"`
	Trace              *Trace              `json:"trace,omitempty"`
	Control            *Control            `json:"control,omitempty"`
	DestinationCatalog *DestinationCatalog `json:"destination_catalog,omitempty"`
	Reply              *Reply              `json:"reply,omitempty"`
	Split              *Split              `json:"split,omitempty"`
	Evolution          *Evolution          `json:"evolution,omitempty"`
	Extra              Extra               `json:",embed"`
}

// Decode parses one line. It fails if the line is not JSON, has no known type,
// or lacks the body that its type names.
func Decode(line []byte) (*Message, error) {
	var m Message
	if err := m.UnmarshalJSON(line); err != nil {
		return nil, err
	}
	if !m.hasBody() {
		return nil, fmt.Errorf("no body for message type %q", m.Type)
	}
	return &m, nil
}

func (m *Message) hasBody() bool {
	switch m.Type {
	case TypeRecord:
		return m.Record != nil
	case TypeState:
		return m.State != nil
	case TypeLog:
		return m.Log != nil
	case TypeSpec:
		return m.Spec != nil
	case TypeConnectionStatus:
		return m.ConnectionStatus != nil
	case TypeCatalog:
		return m.Catalog != nil
	case TypeTrace:
		return m.Trace != nil
	case TypeControl:
		return m.Control != nil
	case TypeDestinationCatalog:
		return m.DestinationCatalog != nil
	case TypeReply:
		return m.Reply != nil
	case TypeSplitEnd:
		return m.Split != nil
	case TypeEvolution:
		return m.Evolution != nil
	}
	return false
}

// Encode returns m as one line, newline included.
func Encode(m *Message) ([]byte, error) {
	b, err := Marshal(m)
	return append(b, '\n'), err
}

// IsNull reports whether raw is absent or the JSON null.
func IsNull(raw []byte) bool {
	return len(raw) == 0 || string(raw) == "null"
}

// LogLevel is the severity of a [Log].
type LogLevel string

// The log levels.
const (
	LevelFatal LogLevel = "FATAL"
	LevelError LogLevel = "ERROR"
	LevelWarn  LogLevel = "WARN"
	LevelInfo  LogLevel = "INFO"
	LevelDebug LogLevel = "DEBUG"
	LevelTrace LogLevel = "TRACE"
)

// A Log is a line for the job's log.
type Log struct {
	Level      LogLevel `json:"level"`
	Message    string   `json:"message"`
	StackTrace string   `json:"stack_trace,omitempty"`
	Extra      Extra    `json:",embed"`
}

// CheckStatus is the outcome of a check.
type CheckStatus string

// The outcomes of a check.
const (
	CheckSucceeded CheckStatus = "SUCCEEDED"
	CheckFailed    CheckStatus = "FAILED"
)

// A ConnectionStatus answers the check command.
type ConnectionStatus struct {
	Status  CheckStatus `json:"status"`
	Message string      `json:"message,omitempty"`
	Extra   Extra       `json:",embed"`
}

// ControlConnectorConfig is the only type of [Control].
const ControlConnectorConfig = "CONNECTOR_CONFIG"

// A Control asks the runner to keep a changed config, such as a rotated token.
type Control struct {
	Type            string           `json:"type"`
	EmittedAt       json.Number      `json:"emitted_at"`
	ConnectorConfig *ConnectorConfig `json:"connectorConfig,omitempty"`
	Extra           Extra            `json:",embed"`
}

// A ConnectorConfig holds the top-level keys that changed, or the whole config.
type ConnectorConfig struct {
	Config json.RawMessage `json:"config"`
	Extra  Extra           `json:",embed"`
}
