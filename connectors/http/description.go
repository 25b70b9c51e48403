package httpsource

import (
	"encoding/json"
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/lighterdata/lighter/connectors/internal/template"
	"github.com/lighterdata/lighter/connectors/sdk/httpx"
	"github.com/lighterdata/lighter/protocol"
)

// A Description says how to read an API. Its texts may hold placeholders.
type Description struct {
	Name    string             `json:"name" title:"Connector name" doc:"The name of the connector that is built from the description."`
	Title   string             `json:"title" doc:"The title of its config form."`
	About   string             `json:"description" doc:"What it reads."`
	Config  map[string]Setting `json:"config" doc:"Its settings. Refer to one as {{ config.NAME }}."`
	BaseURL string             `json:"base_url" example:"https://api.example.com/v1" doc:"What each path is added to. Credentials go to this host only."`
	Auth    *httpx.AuthConfig  `json:"auth" doc:"The credentials."`
	Headers map[string]string  `json:"headers" doc:"Headers for every request."`
	Account *Account           `json:"account" doc:"Where the API says whose data this is, so that two accounts never share a cursor."`
	Streams []Stream           `json:"streams" doc:"The endpoints to read."`
	httpx.Limits

	streams []*stream
	account *stream
}

// A Setting is one key of the config that a description declares.
type Setting struct {
	Type        string            `json:"type,omitempty" enum:"string,integer,number,boolean,array,object" default:"string" doc:"Its type."`
	Title       string            `json:"title,omitempty" doc:"Its label in a form."`
	Description string            `json:"description,omitempty" doc:"Its help text."`
	Required    bool              `json:"required,omitempty" doc:"Whether it must be given."`
	Secret      bool              `json:"secret,omitempty" doc:"Whether it is masked and encrypted. One that fills a secret of auth always is."`
	Default     json.RawMessage   `json:"default,omitempty" doc:"Its value when it is not given."`
	Enum        []json.RawMessage `json:"enum,omitempty" doc:"The values it may have."`
	Pattern     string            `json:"pattern,omitempty" doc:"A regular expression that it must match."`
}

// An Account is an endpoint that names the account behind the credentials.
type Account struct {
	Path  string `json:"path" required:"true" example:"/me" doc:"The endpoint."`
	Field string `json:"field" required:"true" example:"id" doc:"The path to the account's id in the answer."`
}

// A Stream is one endpoint.
type Stream struct {
	Name    string            `json:"name" required:"true" title:"Stream name" doc:"The stream's name."`
	Path    string            `json:"path" required:"true" example:"/users" doc:"The endpoint, below base_url."`
	Method  string            `json:"method" enum:"GET,POST" doc:"GET, or POST if there is a body."`
	Params  map[string]string `json:"params" doc:"Query parameters. One with a placeholder that has no value is left out."`
	Headers map[string]string `json:"headers" doc:"Headers for this stream."`
	Body    json.RawMessage   `json:"body" doc:"A JSON body. A member that is one placeholder with no value is left out."`

	Records      string `json:"records" example:"data.items" doc:"The path to the list of records; unset if the answer is that list."`
	Single       bool   `json:"single" doc:"What records leads to is one record, not a list."`
	Optional     bool   `json:"records_optional" doc:"The API leaves the list out when it is empty."`
	Error        string `json:"error" example:"errors" doc:"The path to an error that the API reports with status 200."`
	IgnoreStatus []int  `json:"ignore_status" doc:"Statuses, such as 404, that mean no records: on the first page, or past the last."`

	Key     Names             `json:"key" doc:"The field, or fields, that identify a record."`
	Add     map[string]string `json:"add" doc:"Fields to set in each record, such as post_id: \"{{ parent.id }}\"."`
	Columns map[string]Kind   `json:"columns" doc:"Types by field. They replace those that are learnt from the records."`
	Schema  json.RawMessage   `json:"schema" doc:"The JSON Schema of a record. With it, nothing is inferred."`

	Parent      string       `json:"parent" doc:"Another stream. This one is read once for each of its records, which is {{ parent }}."`
	Paging      *Paging      `json:"paging" doc:"How to get the next page. Unset, a Link header is followed."`
	Incremental *Incremental `json:"incremental" doc:"How to read only what is new."`
}

// Paging says how one page leads to the next.
type Paging struct {
	Type       string `json:"type" required:"true" enum:"page,offset,cursor,link,next_url,none" doc:"The kind of paging."`
	Param      string `json:"param" doc:"page, offset, cursor: the query parameter that takes the value. Or put {{ page }} where it belongs."`
	Start      *int64 `json:"start" doc:"page, offset: the first value; 1 and 0 if unset."`
	First      Scalar `json:"first" example:"\"*\"" doc:"cursor: the cursor of the first page, if it needs one. The default is what params gives for param."`
	Next       string `json:"next" doc:"cursor, next_url: the path to the next cursor or URL in the answer."`
	NextRecord string `json:"next_from_record" doc:"cursor: the field of a page's last record that is the next cursor."`
	NextHeader string `json:"next_from_header" doc:"cursor, next_url: the header that holds the next cursor or URL."`
	HasMore    string `json:"has_more" doc:"The path to a flag that is false on the last page."`
	IsLast     string `json:"is_last" doc:"The path to a flag that is true on the last page."`
	Total      string `json:"total" doc:"The path to the number of records in all pages."`
	TotalPages string `json:"total_pages" doc:"The path to the number of pages."`
	StopOn     string `json:"stop_on" enum:"empty_page,repeat" doc:"For an API that always gives a next cursor, or repeats its last page: what marks the end."`
	Recheck    *bool  `json:"recheck" doc:"Ask for each numbered page again after the next, to find records that slid between them; true if unset. Turn it off only for a list that does not change while it is read."`
}

// Incremental says how to ask for what has changed.
type Incremental struct {
	Cursor       string `json:"cursor" required:"true" example:"updated_at" doc:"The path to the field of a record that rises with each change."`
	Format       string `json:"format" default:"rfc3339" doc:"How the API takes it: rfc3339, date, unix, unix_ms, integer, or a strftime pattern. Times are in UTC."`
	CursorFormat string `json:"cursor_format" doc:"How records give it, if neither in that way nor in ISO 8601."`
	Start        Scalar `json:"start" example:"\"2024-01-01\"" doc:"Where a first sync begins."`
	Param        string `json:"param" example:"since" doc:"The query parameter for the lower bound. Or put {{ from }} where it belongs."`
	EndParam     string `json:"end_param" doc:"The query parameter for the upper bound, which is also {{ to }}."`
	Window       Span   `json:"window" example:"30d" doc:"Read in windows of this length, with a checkpoint after each. Needs start and both bounds."`
	Lookback     Span   `json:"lookback" doc:"How far before the cursor to begin, for records that show up late; 10m if unset, and at least one step of the format."`
}

// A Kind is a type that a column may be given.
type Kind protocol.Kind

// JSONSchema implements sdk.SchemaProvider.
func (Kind) JSONSchema() map[string]any {
	return map[string]any{"type": "string", "enum": strings.Fields("string integer decimal float boolean date timestamp timestamptz time uuid object array json")}
}

// A Scalar is a text that may be written as a number.
type Scalar string

// JSONSchema implements sdk.SchemaProvider.
func (Scalar) JSONSchema() map[string]any {
	return map[string]any{"type": []string{"string", "number"}}
}

// UnmarshalJSON implements [json.Unmarshaler].
func (s *Scalar) UnmarshalJSON(raw []byte) error {
	*s = Scalar(template.String(raw))
	return nil
}

// Names is one name or a list of them.
type Names []string

// JSONSchema implements sdk.SchemaProvider.
func (Names) JSONSchema() map[string]any {
	return map[string]any{"type": []string{"string", "array"}, "items": map[string]any{"type": "string"}}
}

// UnmarshalJSON implements [json.Unmarshaler].
func (n *Names) UnmarshalJSON(raw []byte) error {
	if raw[0] == '"' {
		raw = []byte("[" + string(raw) + "]")
	}
	return json.Unmarshal(raw, (*[]string)(n))
}

// A Span is a length of time such as "30d", or a bare count for an integer cursor.
type Span string

var span = regexp.MustCompile(`^([0-9]{1,9}) ?([smhdw]?)$`)

// JSONSchema implements sdk.SchemaProvider.
func (Span) JSONSchema() map[string]any {
	return map[string]any{"type": "string", "pattern": span.String(), "pattern_descriptor": "a span such as 90s, 15m, 12h, 30d or 2w"}
}

// length returns microseconds, or the count.
func (s Span) length(isTime bool) (int64, error) {
	m := span.FindStringSubmatch(string(s))
	if m == nil {
		return 0, nil
	}
	n, _ := strconv.ParseInt(m[1], 10, 64)
	switch {
	case n != 0 && isTime && m[2] == "":
		return 0, errors.New("needs a unit: s, m, h, d or w")
	case !isTime && m[2] != "":
		return 0, errors.New("is a bare number for an integer cursor")
	case !isTime:
		return n, nil
	}
	unit := []time.Duration{time.Second, time.Minute, time.Hour, day, 7 * day}[strings.Index("smhdw", m[2])].Microseconds()
	return min(n, (100*365*day).Microseconds()/unit) * unit, nil
}

const day = 24 * time.Hour
