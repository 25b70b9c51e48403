package httpsource

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/lighterdata/lighter/connectors/internal/template"
	"github.com/lighterdata/lighter/internal/suggest"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/configspec"
)

// A stream is a [Stream] that has been checked, with its templates parsed.
type stream struct {
	Stream
	label                  string // for errors; it holds placeholders, not their values
	path, firstCursor      template.Text
	params, headers, added []field
	body                   *template.JSON
	refs                   []template.Ref // those of the request
	parent                 *stream
	cursor                 *cursor
}

type field struct {
	name  string
	value template.Text
}

func (s *stream) uses(name string) bool {
	return slices.ContainsFunc(s.refs, func(r template.Ref) bool { return r.Name == name })
}

// A compiler collects the problems of one part of a description.
type compiler struct {
	d        *Description
	locate   func(path []string) string
	problems *[]string
	prefix   string   // the part's path
	names    []string // what its placeholders may start with
	refs     []template.Ref
}

func (c *compiler) problem(key, format string, args ...any) {
	path := strings.Trim(c.prefix+"."+key, ".")
	*c.problems = append(*c.problems, c.locate(strings.Split(path, "."))+path+": "+fmt.Sprintf(format, args...))
}

func (c *compiler) check(key string, refs []template.Ref, err error) {
	if err != nil {
		c.problem(key, "%v", err)
		return
	}
	c.refs = append(c.refs, refs...)
	settings := slices.Sorted(maps.Keys(c.d.Config))
	for _, r := range refs {
		name, _, _ := strings.Cut(r.Path, ".")
		if !slices.Contains(c.names, r.Name) {
			c.problem(key, "%s is not known here; a placeholder can start with: %s", r, strings.Join(c.names, ", "))
		} else if r.Name == "config" && !slices.Contains(settings, name) {
			c.problem(key, "%s is not declared under config%s", r, suggest.DidYouMean(name, settings))
		}
	}
}

func (c *compiler) text(key, s string) template.Text {
	t, err := template.Parse(s)
	c.check(key, t.Refs, err)
	if strings.Contains(s, "${") && c.locate(nil) != "" {
		c.problem(key, "${...} is not expanded in a description file; declare a setting under config, and write {{ config.NAME }}")
	}
	return t
}

func (c *compiler) fields(key string, m map[string]string) (fields []field) {
	for _, name := range slices.Sorted(maps.Keys(m)) {
		fields = append(fields, field{name, c.text(key+"."+name, m[name])})
	}
	return fields
}

// authTexts returns the fields of auth that take placeholders; true marks the secret ones.
func (d *Description) authTexts() map[*string]bool {
	a := d.Auth
	if a == nil {
		return nil
	}
	return map[*string]bool{
		&a.Token: true, &a.Password: true, &a.ClientSecret: true, &a.RefreshToken: true,
		&a.Username: a.Password == "", &a.TokenURL: false, &a.ClientID: false, // a user with no password is a key
	}
}

// compile checks all that can be checked without a config. locate gives the start of a problem's line.
func (d *Description) compile(locate func(path []string) string) error {
	var problems []string
	part := func(prefix string) *compiler {
		return &compiler{d: d, locate: locate, problems: &problems, prefix: prefix, names: []string{"config"}}
	}
	c := part("")
	c.text("base_url", d.BaseURL)
	if d.BaseURL == "" {
		c.problem("base_url", "is required")
	}
	if len(d.Streams) == 0 {
		c.problem("streams", "needs at least one stream")
	}
	c.fields("headers", d.Headers)
	for text, secret := range d.authTexts() {
		for _, r := range c.text("auth", *text).Refs {
			if s, declared := d.Config[r.Path]; declared && secret {
				s.Secret = true
				d.Config[r.Path] = s
			}
		}
	}
	if d.Account != nil {
		d.account = part("account").stream(Stream{Path: d.Account.Path, Single: true})
	}
	byName := map[string]*stream{}
	for i, described := range d.Streams {
		c := part("streams." + strconv.Itoa(i))
		s := c.stream(described)
		if byName[s.Name] != nil || s.Name == "" {
			c.problem("name", "must be a name that no other stream has")
		}
		if s.parent = byName[s.Parent]; s.Parent != "" && s.parent == nil {
			c.problem("parent", "must name a stream above this one%s", suggest.DidYouMean(s.Parent, slices.Sorted(maps.Keys(byName))))
		}
		d.streams, byName[s.Name] = append(d.streams, s), s
	}
	if problems != nil {
		return configspec.Invalid(problems)
	}
	return nil
}

func (c *compiler) stream(described Stream) *stream {
	s := &stream{Stream: described}
	s.Paging = cmp.Or(s.Paging, &Paging{Type: "link"})
	s.Records = strings.Trim(strings.TrimPrefix(s.Records, "$."), ".")
	if s.Incremental != nil {
		s.cursor = c.cursor(s.Incremental)
		c.names = append(c.names, "from", "to")
	}
	if s.Parent != "" {
		c.names = append(c.names, "parent")
	}
	if s.Paging.takesValue() {
		c.names = append(c.names, "page")
	}
	c.request(s)
	s.firstCursor = c.text("paging.first", string(s.Paging.First))
	c.paging(s)
	if s.Parent != "" && !s.uses("parent") {
		c.problem("parent", "is set, but the request has no {{ parent.FIELD }}, so each parent would give the same records")
	}
	if i := s.Incremental; i != nil && i.Window != "" && (i.Start == "" || !s.uses("from") || !s.uses("to")) {
		c.problem("incremental.window", "needs start, param or {{ from }}, and end_param or {{ to }}")
	} else if i != nil && i.Format == "integer" && s.uses("to") {
		c.problem("incremental.format", "an integer cursor has no upper bound and no windows")
	}
	c.names = append(slices.DeleteFunc(c.names, func(name string) bool { return name == "page" }), "record")
	s.added = c.fields("add", s.Add)
	for _, f := range s.added {
		if slices.ContainsFunc(f.value.Refs, c.d.isSecret) {
			c.problem("add."+f.name, "would put a secret into every record")
		}
	}
	if s.Schema != nil && (s.Columns != nil || protocol.Columns(s.Schema) == nil) {
		c.problem("schema", "must be a JSON Schema with properties, and cannot be used with columns")
	}
	for _, status := range s.IgnoreStatus {
		if status/100 != 4 || status == http.StatusTooManyRequests {
			c.problem("ignore_status", "takes statuses from 400 to 499, except 429")
		}
	}
	return s
}

func (d *Description) isSecret(r template.Ref) bool {
	name, _, _ := strings.Cut(r.Path, ".")
	return r.Name == "config" && d.Config[name].Secret
}

func (c *compiler) request(s *stream) {
	path, rawQuery, _ := strings.Cut(s.Path, "?")
	query, err := url.ParseQuery(rawQuery)
	if err != nil || strings.Contains(path, "://") {
		c.problem("path", "must be a path below base_url, with any query well formed")
	}
	for name, value := range s.Params {
		query.Add(name, value)
	}
	s.Paging = s.Paging.startingAt(query.Get(s.Paging.Param))
	i := cmp.Or(s.Incremental, &Incremental{})
	for name, value := range map[string]string{s.Paging.Param: "{{ page }}", i.Param: "{{ from }}", i.EndParam: "{{ to }}"} {
		if name != "" {
			query.Set(name, value)
		}
	}
	c.refs = nil
	s.path, s.headers = c.text("path", path), c.fields("headers", s.Headers)
	for _, name := range slices.Sorted(maps.Keys(query)) {
		for _, value := range query[name] {
			s.params = append(s.params, field{name, c.text("params."+name, value)})
		}
	}
	if !protocol.IsNull(s.Body) {
		s.body, err = template.ParseJSON(s.Body)
		c.check("body", s.body.Refs, err)
		s.Method = cmp.Or(s.Method, http.MethodPost)
	}
	s.Method = cmp.Or(s.Method, http.MethodGet)
	s.label, s.refs = s.Method+" "+path, slices.Clone(c.refs)
}

func (c *compiler) paging(s *stream) {
	p := s.Paging
	sources := len(slices.DeleteFunc([]string{p.Next, p.NextRecord, p.NextHeader}, func(s string) bool { return s == "" }))
	switch follows := p.Type == "cursor" || p.Type == "next_url"; {
	case p.takesValue() && !s.uses("page"):
		c.problem("paging", "needs param, or {{ page }} somewhere in the request")
	case p.First != "" && p.Type != "cursor":
		c.problem("paging.first", "is for type cursor; a page or an offset takes start")
	case follows && sources != 1:
		c.problem("paging", "needs one of next, next_from_record and next_from_header")
	case !follows && sources > 0:
		c.problem("paging.type", "must be cursor or next_url to use a next value")
	}
}
