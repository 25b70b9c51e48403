package mysql

import (
	"context"
	"fmt"
	"strings"

	"github.com/lighterdata/lighter/connectors/internal/sqlload"
	"github.com/lighterdata/lighter/protocol"
)

var _ sqlload.Witnesser = (*destDialect)(nil)

func (d *destDialect) Created(ctx context.Context, name sqlload.Name) (string, error) {
	rows, err := d.Query(ctx, "SELECT create_time FROM information_schema.tables WHERE table_schema = ? AND table_name = ?", name.Schema, name.Table)
	if err != nil || len(rows) == 0 {
		return "", err
	}
	return rows[0][0], nil
}

func (*destDialect) WitnessDigest(values []sqlload.Expression) string {
	parts := make([]string, len(values))
	for i, v := range values {
		value := v.SQL
		if v.Type.Kind == protocol.KindTimestamp {
			value = "timestampdiff(MICROSECOND, '1970-01-01', " + value + ")"
		}
		parts[i] = fmt.Sprintf("coalesce(left(cast(%s AS binary), %d), ''), x'00'", value, sqlload.WitnessedBytes)
	}
	return "conv(left(sha2(concat(" + strings.Join(parts, ", ") + "), 256), 16), 16, 10)"
}
