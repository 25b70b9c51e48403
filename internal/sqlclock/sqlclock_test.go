package sqlclock

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lighterdata/lighter/protocol"
)

func TestWhichFiltersChangeTheirAnswerWithNoWrite(t *testing.T) {
	constant := []string{
		"", "deleted_at IS NULL", "at > '2024-01-01'", "note = 'select now() from a table'", `"select" = 1 AND abs(age) > 3`, "date(at) = '2024-01-01'",
		"NOT (a OR (b)) AND id IN (1) AND lower(name) = ANY (ARRAY['f(x)'])", "n::numeric(5,2) > CAST(m AS nchar(3))", "jsonb_typeof(doc) = 'array'",
		"age(ended, began) > interval '1 day'", "pg_catalog.lower(a) = 'a'", "public.ST_Within(a, b)", "host(ip) = 'a' OR dayname(at) = 'Monday'",
		"1 MEMBER OF (tags)", "id > 1 -- don't select those (yet)\nAND a = 'f(x)'", `a = 'it\'s ours (all)'`, `a = 'c:\' OR b = 'f(x)'`,
		"GeometryType(geom) = 'POINT'", "CAST(x AS decimal(9,2)) > interval(n, 1, 2) AND EXTRACT(year FROM at) = 2024",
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
		"a = 1 -- don't\nAND at < now() AND b = 'x'", "at < strftime('%s')",
	}
	for _, where := range constant {
		assert.Equal(t, [2]bool{false, false}, [2]bool{DropsUnwrittenRows(where), AdmitsUnwrittenRows(where)}, where)
	}
	for _, where := range onlyDrop {
		assert.Equal(t, [2]bool{true, false}, [2]bool{DropsUnwrittenRows(where), AdmitsUnwrittenRows(where)}, where)
	}
	for _, where := range admit {
		assert.Equal(t, [2]bool{true, true}, [2]bool{DropsUnwrittenRows(where), AdmitsUnwrittenRows(where)}, where)
	}
}

func TestWhatTheClockDoesToAQuery(t *testing.T) {
	admits, changes := protocol.Clock{Rows: protocol.ClockAdmitsRows}, protocol.Clock{Rows: protocol.ClockChangesRows}
	stamp, computed := protocol.Clock{Stamps: []string{"X"}}, protocol.Clock{Computed: []string{"X"}}
	for query, want := range map[string]protocol.Clock{
		"SELECT * FROM a JOIN b USING (id) WHERE at > now() - interval '30 days'":   {},
		"SELECT * FROM a WHERE (at >= date_trunc('day'::text, now()))":              {},
		"SELECT age(ended, began) AS x FROM a":                                      {},
		"SELECT *, now() AS x FROM a WHERE is_public":                               stamp,
		"WITH p AS (SELECT * FROM a WHERE n > 1) SELECT *, current_date x FROM p":   stamp,
		"SELECT p.x FROM (SELECT (now() AT TIME ZONE 'utc')::date AS `x` FROM a) p": stamp,
		"SELECT at < now() AS x FROM a":                                             computed,
		"SELECT is_due(at) AS x FROM a":                                             computed,
		"SELECT * FROM a\nWHERE is_public\nAND at <= NOW()":                         admits,
		"SELECT * FROM a WHERE at <= (SELECT now())":                                admits,
		"SELECT * FROM a WHERE is_due(at)":                                          admits,
		"SELECT id FROM (SELECT id, at <= now() AS live FROM a) p WHERE live":       admits,
		"SELECT p.* FROM a JOIN b ON b.at < current_date":                           changes,
		"SELECT * FROM a, b WHERE now() BETWEEN b.since AND b.until":                changes,
		"SELECT id, count(*) FROM a WHERE at > current_date GROUP BY id":            changes,
		"SELECT * FROM is_due(1)":                                                   changes,
		"WITH p(t) AS (SELECT now()) SELECT * FROM a, p WHERE at < t":               changes,
	} {
		definitions := []Definition{{Text: query}, {Text: "SELECT $1 <= today()", Function: "is_due"}, {Text: "SELECT current_date", Function: "today"}}
		assert.Equal(t, want, Of(definitions, []string{"id", "X"}), query)
	}
}

func FuzzAnyText(f *testing.F) {
	f.Add("SELECT age(, FROM ( WHERE ) now() \" ' . f(")
	f.Fuzz(func(_ *testing.T, sql string) {
		Of([]Definition{{Text: sql}}, nil)
		AdmitsUnwrittenRows(sql)
	})
}
