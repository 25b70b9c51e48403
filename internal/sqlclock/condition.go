// Package sqlclock tells from the text of SQL whether its result can change with no write, above all because it reads the clock.
//
// It takes the SQL of Postgres, MySQL and SQLite alike. Where it is unsure, it says that the result can change.
package sqlclock

import (
	"regexp"
	"strings"
)

// These patterns take [tokens.String].

const clockPattern = `(?:\b(?:now|curdate|curtime|sysdate|timeofday|age|(?:clock|statement|transaction)_timestamp) \(` +
	`|\b(?:current_|utc_|local)(?:date|time|timestamp)\b` +
	`|\b(?:unix_timestamp|unixepoch|date|time|datetime|julianday) \( \)` +
	`|\bstrftime \( '' \)` +
	`|'(?:now|today|yesterday|tomorrow)')`

var (
	readsClock = regexp.MustCompile(clockPattern)
	readsTable = regexp.MustCompile(`\b(?:select|table)\b`)
	// laterThanClock matches a comparison such as "at > now() - interval '1 day'", which time can only make false.
	laterThanClock = regexp.MustCompile(` >=? (?:(?:(?:cast|date|datetime|date_sub|date_add|date_trunc|unixepoch|unix_timestamp) )?\( (?:'' (?::: text )?, )?)*` + clockPattern)
	// negates matches what may turn a comparison round, once harmlessNot is gone.
	negates     = regexp.MustCompile(`\b(?:not|false|case|if|iif|xor)\b|! \(`)
	harmlessNot = regexp.MustCompile(`\bnot (?:null|in|like|ilike)\b|[\w'] = false\b`)
	// readsTimeOfDay matches a clock that starts again each midnight.
	readsTimeOfDay = regexp.MustCompile(`\b(?:current_time|utc_time|localtime|curtime)\b|(?:::|\bas) time(?:tz)?\b`)
)

// DropsUnwrittenRows reports whether a row can cease to meet a condition with no write.
func DropsUnwrittenRows(condition string) bool {
	sql := scan(condition)
	return sql.readsClock() || sql.mayReadTable()
}

// AdmitsUnwrittenRows reports whether a row can come to meet a condition with no write.
func AdmitsUnwrittenRows(condition string) bool {
	sql := scan(condition)
	return sql.clockAdmitsRows() || sql.mayReadTable()
}

// Mentions reports whether a condition has one of the names, in any case.
func Mentions(condition string, names []string) bool {
	var lower []string
	for _, name := range names {
		lower = append(lower, strings.ToLower(name))
	}
	return scan(condition).mentions(lower)
}

func (l tokens) readsClock() bool { return readsClock.MatchString(l.String()) }

func (l tokens) mayReadTable() bool {
	return readsTable.MatchString(l.String()) || l.callsOwnFunction()
}

// clockAdmitsRows reports whether time can make a condition true.
func (l tokens) clockAdmitsRows() bool {
	sql := l.String()
	if !negates.MatchString(harmlessNot.ReplaceAllString(sql, "")) && !readsTimeOfDay.MatchString(sql) {
		sql = laterThanClock.ReplaceAllString(sql, " ")
	}
	return readsClock.MatchString(sql)
}
