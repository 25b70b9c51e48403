package plan

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWhichFiltersChangeTheirAnswerWithNoWrite(t *testing.T) {
	constant := []string{
		"", "deleted_at IS NULL", "at > '2024-01-01'", "note = 'select now() from a table'", `"select" = 1 AND abs(age) > 3`, "date(at) = '2024-01-01'",
		"NOT (a OR (b)) AND id IN (1) AND lower(name) = ANY (ARRAY['f(x)'])", "n::numeric(5,2) > CAST(m AS nchar(3))", "jsonb_typeof(doc) = 'array'",
	}
	onlyDrop := []string{
		"at > now() - interval '30 days'", "at >= CURRENT_DATE AND x IS NOT NULL AND paid = false", "at > date_sub(NOW(), INTERVAL 1 DAY)",
		"at >= datetime('now', '-7 days') OR id NOT IN (1, 2)", "at > date_trunc('day', now())", "at > (now() - interval '1 day')",
	}
	admit := []string{
		"at <= now()", "now() > at", "NOT (at > now())", "at <> current_date", "day = 'today'", "age(born) > interval '18 years'",
		"at > now() - interval '2 days' AND at < now() - interval '1 day'", "at BETWEEN curdate() AND curdate() + 1", "at < unixepoch()",
		"(expires > now()) = false", "closes_at > current_time", "closes_at > now()::time", "closes_at >= CURTIME()",
		"tenant IN (SELECT id FROM tenants WHERE eu)", "EXISTS (select 1 FROM bans b WHERE b.id = users.id)",
		"is_chosen(tenant)", "known (age) > 3", `"Chosen"(tenant)`, "shop.lower(name) = 'a'", "at > now() AND abs(rank_of(id)) = 1",
	}
	for _, where := range constant {
		assert.Equal(t, [2]bool{false, false}, [2]bool{dropsUnwrittenRows(where), admitsUnwrittenRows(where)}, where)
	}
	for _, where := range onlyDrop {
		assert.Equal(t, [2]bool{true, false}, [2]bool{dropsUnwrittenRows(where), admitsUnwrittenRows(where)}, where)
	}
	for _, where := range admit {
		assert.Equal(t, [2]bool{true, true}, [2]bool{dropsUnwrittenRows(where), admitsUnwrittenRows(where)}, where)
	}
}

func TestWhichQueriesGainRowsWithTime(t *testing.T) {
	for query, want := range map[string]bool{
		"SELECT *, now() AS read_at FROM posts WHERE is_public":         false,
		"SELECT * FROM posts WHERE at > now() - interval '30 days'":     false,
		"SELECT * FROM posts\nWHERE is_public\nAND publish_at <= NOW()": true,
		"SELECT p.* FROM posts p JOIN slots s ON s.at < current_date":   true,
	} {
		assert.Equal(t, want, queryAdmitsUnwrittenRows(query), query)
	}
}
