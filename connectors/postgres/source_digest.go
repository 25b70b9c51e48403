package postgres

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/lighterdata/lighter/connectors/internal/sqlread"
	"github.com/lighterdata/lighter/protocol"
)

// digestBuckets is the number of buckets in a digest. It is a power of two.
const digestBuckets = 4096

// Digest implements [sqlread.Digester].
func (s *source) Digest(ctx context.Context, key, columns []sqlread.Column, query func(list string) string) (*protocol.Digest, error) {
	if s.rawText { // its text may have no binary form
		return nil, nil
	}
	digest := &protocol.Digest{}
	sql := query(fmt.Sprintf("%s, count(*), sum(%s)::text", bucketOf(key), hashOf(columns))) + " GROUP BY 1 ORDER BY 1"
	err := s.readOnly(ctx, "BEGIN READ ONLY", func() error {
		// The server's hash depends on its encoding and its byte order, so those are part of the scheme.
		const scheme = "SELECT concat_ws(' ', 'postgres 2', current_setting('server_encoding'), hashtextextended('scheme', 0))"
		err := s.conn.QueryRow(ctx, scheme).Scan(&digest.Scheme)
		if err != nil {
			return err
		}
		rows, _ := s.conn.Query(ctx, sql) // CollectRows reports it
		digest.Buckets, err = pgx.CollectRows(rows, pgx.RowToStructByPos[protocol.Bucket])
		return err
	})
	return digest, classify(err)
}

// InBuckets implements [sqlread.Digester].
func (*source) InBuckets(key []sqlread.Column, buckets []int) string {
	bits := bytes.Repeat([]byte{'0'}, digestBuckets)
	for _, id := range buckets {
		bits[id] = '1'
	}
	return fmt.Sprintf("get_bit(B'%s', %s) = 1", bits, bucketOf(key))
}

func bucketOf(key []sqlread.Column) string {
	return fmt.Sprintf("(%s & %d)::int", hashOf(key), digestBuckets-1)
}

// hashOf returns SQL for a hash of the columns' values, whatever their collations.
//
// Texts are hashed as they are stored, and seed the hash of the other columns' binary form, which is
// quicker to make than their text. The types' own hash functions will not do: that of numeric leaves out the sign.
func hashOf(columns []sqlread.Column) string {
	var texts, others []string
	for _, c := range columns {
		if as := hashedAs(c.Type); as == "text" {
			texts = append(texts, c.SQL+`::text COLLATE "C"`)
		} else {
			others = append(others, c.SQL+"::"+as)
		}
	}
	seed := "0"
	if texts != nil {
		seed = fmt.Sprintf("hash_array_extended(ARRAY[%s], 0)", strings.Join(texts, ", "))
	}
	return fmt.Sprintf("hash_array_extended(ARRAY[record_send(ROW(%s))], %s)", strings.Join(others, ", "), seed)
}

// hashedAs returns a type that holds the values exactly, and that a copy of the column is likely to be hashed as too.
func hashedAs(t protocol.Type) string {
	switch {
	case t.Kind == protocol.KindInteger:
		return "bigint"
	case t.Kind == protocol.KindString, t.Kind.IsJSON(), t.Native == "":
		return "text"
	}
	return t.Native
}
