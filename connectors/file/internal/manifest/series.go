package manifest

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/lighterdata/lighter/protocol"
)

const (
	partMark = ".part"
	maxPart  = 10_000_000
	// DateField stands for the date in a [Stream.Claim].
	DateField = "{date}"
)

// A Family is the names users.csv, users.part00002.csv, users.part00003.csv and so on.
type Family struct {
	Stem string `json:"stem"`
	Ext  string `json:"ext"`
}

// Name returns the name of part n, which counts from 1.
func (f Family) Name(n int) string {
	if n == 1 {
		return f.Stem + f.Ext
	}
	return fmt.Sprintf("%s%s%05d%s", f.Stem, partMark, n, f.Ext)
}

// Part is the inverse of Name. It returns 0 for a name of another family.
func (f Family) Part(name string) int {
	if name == f.Name(1) {
		return 1
	}
	n, _ := strconv.Atoi(strings.TrimSuffix(strings.TrimPrefix(name, f.Stem+partMark), f.Ext))
	if n < 2 || n > maxPart || f.Name(n) != name {
		return 0
	}
	return n
}

// On returns the family that a claim stands for on a date.
func (f Family) On(date string) Family {
	return Family{Stem: strings.ReplaceAll(f.Stem, DateField, date), Ext: f.Ext}
}

var (
	datePattern = regexp.MustCompile(`\d{4}-\d\d-\d\d`)
	partPattern = regexp.MustCompile(`^(.+?)(?:\.part\d{5,})?(\.[a-z]+(?:\.gz|\.zst)?)$`)
)

// FamilyOf returns the family of a part's name, or of a claim's first name.
func FamilyOf(name string) Family {
	if match := partPattern.FindStringSubmatch(name); match != nil {
		return Family{Stem: match[1], Ext: match[2]}
	}
	return Family{Stem: name}
}

// Claims returns the claims with a date in them that could have given a part its name.
func Claims(name string) (claims []Family) {
	if match := partPattern.FindStringSubmatch(name); match != nil {
		for _, date := range datePattern.FindAllString(match[1], -1) {
			claims = append(claims, Family{Stem: strings.ReplaceAll(match[1], date, DateField), Ext: match[2]})
		}
	}
	return claims
}

// A Series is consecutive parts of a family that have one schema.
type Series struct {
	Family
	First int `json:"first"`
	Last  int `json:"last"`
	// Schema names an object beside the manifest; it is empty for adopted files.
	Schema string `json:"schema,omitempty"`
	// Origin tells these parts from others that have had, or will have, their names.
	Origin string `json:"origin"`
	// Rows is nil if any of the parts was adopted, or written by a version that did not count.
	Rows *int64 `json:"rows,omitempty"`
}

// Parts yields the name of each current part, with its series.
func (s *Stream) Parts() iter.Seq2[string, Series] {
	return func(yield func(string, Series) bool) {
		for _, series := range s.Series {
			for n := series.First; n <= series.Last; n++ {
				if !yield(series.Name(n), series) {
					return
				}
			}
		}
	}
}

// Holds reports whether part n of the family is current.
func (s *Stream) Holds(f Family, n int) bool {
	return slices.ContainsFunc(s.Series, func(p Series) bool { return p.Family == f && p.First <= n && n <= p.Last })
}

// Next returns the number that follows the family's current parts.
func (s *Stream) Next(f Family) int {
	last := 0
	for _, series := range s.Series {
		if series.Family == f {
			last = max(last, series.Last)
		}
	}
	return last + 1
}

// Add makes part n of the family current. rows is nil if they were not counted.
func (s *Stream) Add(f Family, n int, schema, origin string, rows *int64) {
	if i := len(s.Series) - 1; i >= 0 && s.Series[i].Family == f && s.Series[i].Schema == schema && s.Series[i].Last == n-1 {
		s.Series[i].Last, s.Series[i].Rows = n, sum(s.Series[i].Rows, rows)
		return
	}
	s.Series = append(s.Series, Series{Family: f, First: n, Last: n, Schema: schema, Origin: origin, Rows: rows})
}

// Rows returns how many were written to the series, or nil if some were not counted.
func Rows(all []Series) *int64 {
	total := new(int64)
	for _, series := range all {
		total = sum(total, series.Rows)
	}
	return total
}

func sum(a, b *int64) *int64 {
	if a == nil || b == nil {
		return nil
	}
	return new(*a + *b)
}

// A Schema is what a part cannot say of itself.
type Schema struct {
	Version int `json:"version"`
	// JSONSchema gives the columns in their order.
	JSONSchema json.RawMessage `json:"json_schema"`
	// Guarded says that text in a CSV is guarded against being run as a formula.
	Guarded bool `json:"guarded,omitempty"`
}

func schemaName(id string) string { return Folder + "/schemas/" + id }

// SaveSchema returns the schema's id, and writes it unless that is known.
func (r *Root) SaveSchema(ctx context.Context, columns []protocol.Column, guarded bool, known string) (string, error) {
	data, err := protocol.Marshal(Schema{Version: Version, JSONSchema: protocol.Schema(columns), Guarded: guarded})
	id := fmt.Sprintf("%.10x", sha256.Sum256(data))
	if err != nil || id == known {
		return id, err
	}
	key := r.Key(schemaName(id))
	if err := r.Store.Put(ctx, key, data); err != nil {
		if _, missing := r.Store.Stat(ctx, key); missing != nil { // else it lost to a writer of the same schema
			return id, err
		}
	}
	return id, nil
}

// Schema reads the schema of a series.
func (r *Root) Schema(ctx context.Context, id string) (*Schema, error) {
	s := &Schema{}
	_, err := r.read(ctx, schemaName(id), s)
	return s, err
}

// Take moves to s all that from has of the family.
func (s *Stream) Take(from *Stream, f Family) {
	from.Series = slices.DeleteFunc(from.Series, func(series Series) bool {
		if series.Family == f {
			s.Series, from.Lost = append(s.Series, series), true
		}
		return series.Family == f
	})
	from.Obsolete = slices.DeleteFunc(from.Obsolete, func(name string) bool {
		if f.Part(name) > 0 {
			s.Obsolete = append(s.Obsolete, name)
		}
		return f.Part(name) > 0
	})
	for name, staged := range from.Pending {
		if f.Part(name) > 0 {
			s.Await(name, staged)
			delete(from.Pending, name)
		}
	}
}

// Await notes that the named part is still at staged.
func (s *Stream) Await(name, staged string) {
	if s.Pending == nil {
		s.Pending = map[string]string{}
	}
	s.Pending[name] = staged
}
