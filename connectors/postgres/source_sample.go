package postgres

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/connectors/internal/sqlread"
)

// sampleSize is how many of a table's newest row versions a watermark remembers.
const sampleSize = 64

// A sample has the newest row versions that a snapshot saw. It shows whether a later one
// sees the same history, or the same rows, where transaction ids alone cannot.
type sample struct {
	// Key and Columns name what the digests cover. None is protected.
	Key     []string `json:"key,omitempty"`
	Columns []string `json:"columns"`
	// Versions has the newest first. If they are fewer than sampleSize, they are all.
	Versions versionList `json:"versions"`
}

type rowVersion struct {
	Xmin     uint32
	Key, Row int64
}

// A versionList is saved as its bytes in base64. It is the largest part of each table's state.
type versionList []rowVersion

// MarshalText implements [encoding.TextMarshaler].
func (l versionList) MarshalText() ([]byte, error) {
	packed, err := binary.Append(nil, binary.LittleEndian, l)
	return base64.StdEncoding.AppendEncode(nil, packed), err
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (l *versionList) UnmarshalText(text []byte) error {
	packed, err := base64.StdEncoding.AppendDecode(nil, text)
	size := binary.Size(rowVersion{})
	if err != nil || len(packed)%size != 0 {
		return errors.New("a list of row versions is damaged")
	}
	*l = make(versionList, len(packed)/size)
	_, err = binary.Decode(packed, binary.LittleEndian, *l)
	return err
}

func (s *sample) complete() bool { return len(s.Versions) < sampleSize }

// digestSQL returns the digest of some columns' text. It is 0 if there are none, or one is gone or protected.
func digestSQL(r *sqlread.Read, names []string) string {
	var columns []string
	for _, name := range names {
		c := r.Table.Column(name)
		if c == nil || sqlread.Protected(r.Request, name) {
			return noDigest
		}
		columns = append(columns, c.SQL)
	}
	if columns == nil {
		return noDigest
	}
	return "pg_catalog.hashtextextended(ROW(" + strings.Join(columns, ", ") + `)::text COLLATE "C", 0)`
}

const noDigest = "0"

// scanVersions calls f with each row version that a statement finds, which sql makes from a list, and with the value of flag for it.
func (s *source) scanVersions(ctx context.Context, r *sqlread.Read, by *sample, flag string, sql func(list string) string, f func(v rowVersion, flagged bool)) error {
	list := fmt.Sprintf("xmin, %s, %s, %s", digestSQL(r, by.Key), digestSQL(r, by.Columns), flag)
	return s.Scan(ctx, sql(list), func(row [][]byte) error {
		var v rowVersion
		_, err := fmt.Sscan(fmt.Sprintf("%s %s %s", row[0], row[1], row[2]), &v.Xmin, &v.Key, &v.Row)
		f(v, string(row[3]) == "t")
		return err
	})
}

// takeSample samples the rows that meet the condition.
func (s *source) takeSample(ctx context.Context, r *sqlread.Read, condition string) (*sample, error) {
	taken := &sample{Key: r.Table.Key}
	for _, c := range r.Selected() {
		if !sqlread.Protected(r.Request, c.Name) {
			taken.Columns = append(taken.Columns, c.Name)
		}
	}
	newest := func(list, condition string) string {
		return fmt.Sprintf("%s ORDER BY age(xmin) LIMIT %d", r.Select(list, condition, "age(xmin) > 0"), sampleSize)
	}
	places := "ctid = ANY(ARRAY(" + newest("ctid", condition) + "))" // so that only these rows are digested
	if condition != "" {
		places += " AND (" + condition + ")"
	}
	sql := func(list string) string { return newest(list, places) }
	err := s.scanVersions(ctx, r, taken, "true", sql, func(v rowVersion, _ bool) { taken.Versions = append(taken.Versions, v) })
	return taken, err
}

// comparable returns the sample's versions, less the digests that can no longer be made.
func (s *sample) comparable(r *sqlread.Read) []rowVersion {
	versions := slices.Clone(s.Versions)
	for i := range versions {
		if digestSQL(r, s.Key) == noDigest {
			versions[i].Key = 0
		}
		if digestSQL(r, s.Columns) == noDigest {
			versions[i].Row = 0
		}
	}
	return versions
}

// lookupSQL returns the condition for the rows that may be the sample's, and whether it goes by their key.
func (s *sample) lookupSQL(r *sqlread.Read) (condition string, keyed bool) {
	digest := digestSQL(r, s.Key)
	keyed = digest != noDigest
	if !keyed {
		digest = digestSQL(r, s.Columns)
	}
	var list []string
	for _, v := range s.comparable(r) {
		if keyed {
			list = append(list, fmt.Sprint(v.Key))
		} else {
			list = append(list, fmt.Sprint(v.Row))
		}
	}
	return fmt.Sprintf("(%s) = ANY('{%s}'::int8[])", digest, strings.Join(list, ",")), keyed
}

// sameHistory reports whether the transactions that m has settled still wrote the rows that they wrote then.
// After a restore their ids are given out again, to transactions that write other rows.
func (s *source) sameHistory(ctx context.Context, r *sqlread.Read, m *watermark) (bool, error) {
	versions := m.Sample.comparable(r)
	lookup, keyed := m.Sample.lookupSQL(r)
	sampled := "age(xmin) > 0"
	if !m.Sample.complete() {
		sampled += fmt.Sprintf(" AND age(xmin) < age('%d'::xid)", versions[len(versions)-1].Xmin)
	}
	sql := func(list string) string {
		return r.Select(list, "NOT ("+m.unseen()+")", m.searched(r.Cursor), sampled+" OR "+lookup)
	}
	var found, strangers int
	err := s.scanVersions(ctx, r, m.Sample, sampled, sql, func(v rowVersion, wouldBeSampled bool) {
		switch {
		case slices.Contains(versions, v):
			found++
		case wouldBeSampled, keyed && !r.Table.SharesKeys:
			strangers++
		}
	})
	return strangers == 0 && (found > 0 || m.Sample.complete()), err
}

// survivors returns how many of the sample's rows are still there with the same values, whichever transaction wrote them.
func (s *source) survivors(ctx context.Context, r *sqlread.Read, of *sample) (int, error) {
	missing := of.comparable(r)
	lookup, _ := of.lookupSQL(r)
	sql := func(list string) string { return r.Select(list, lookup) }
	err := s.scanVersions(ctx, r, of, "true", sql, func(v rowVersion, _ bool) {
		i := slices.IndexFunc(missing, func(old rowVersion) bool { return old.Key == v.Key && old.Row == v.Row })
		if i >= 0 {
			missing = slices.Delete(missing, i, i+1)
		}
	})
	return len(of.Versions) - len(missing), err
}
