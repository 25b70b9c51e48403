package plan

import (
	"regexp"
	"strings"
)

// An incremental read tests a row against where when the row is written. That is enough unless
// the condition reads the clock or another table, or calls a function of the user's. These patterns take its lower-case text.

const clockPattern = `(?:\b(?:now|curdate|curtime|sysdate|timeofday|age|(?:clock|statement|transaction)_timestamp)\s*\(` +
	`|\b(?:current_|utc_|local)(?:date|time|timestamp)\b` +
	`|\b(?:unix_timestamp|unixepoch|date|datetime|julianday)\s*\(\s*\)` +
	`|'(?:now|today|yesterday|tomorrow)')`

var (
	readsClock = regexp.MustCompile(clockPattern)
	readsTable = regexp.MustCompile(`\b(?:select|table)\b`)
	// laterThanClock matches a comparison such as "at > now() - interval '1 day'", which time can only make false.
	laterThanClock = regexp.MustCompile(`[^<-]>=?\s*(?:(?:date|datetime|date_sub|date_add|date_trunc|unixepoch|unix_timestamp)?\s*\(\s*(?:'',\s*)?)*` + clockPattern)
	// negates matches what may turn a comparison round, once harmlessNot is gone.
	negates     = regexp.MustCompile(`\b(?:not|false|case|if|iif|xor)\b|!\s*\(`)
	harmlessNot = regexp.MustCompile(`\bnot\s+(?:null|in|like|ilike)\b|[\w']\s*=\s*false\b`)
	// readsTimeOfDay matches a clock that starts again each midnight.
	readsTimeOfDay = regexp.MustCompile(`\b(?:current_time|utc_time|localtime|curtime)\b|::\s*time(?:tz)?\b`)
	// fromFirstCondition leaves out the columns of a SELECT, where the clock admits no row.
	fromFirstCondition = regexp.MustCompile(`(?s)\b(?:where|having|join)\b.*`)
	quotedText         = regexp.MustCompile("'[^']*'|\"[^\"]*\"|`[^`]*`")
)

// bareSQL returns a condition in lower case, with nothing between its quotes but the words that stand for the clock.
func bareSQL(where string) string {
	return quotedText.ReplaceAllStringFunc(strings.ToLower(where), func(quoted string) string {
		if readsClock.FindString(quoted) == quoted {
			return quoted
		}
		return "''"
	})
}

// dropsUnwrittenRows reports whether a row can cease to meet the condition with no write.
func dropsUnwrittenRows(where string) bool {
	sql := bareSQL(where)
	return readsClock.MatchString(sql) || readsTable.MatchString(sql) || callsOwnFunction(sql)
}

// admitsUnwrittenRows reports whether a row can come to meet the condition with no write.
func admitsUnwrittenRows(where string) bool {
	sql := bareSQL(where)
	return clockAdmitsRows(sql) || readsTable.MatchString(sql) || callsOwnFunction(sql)
}

// queryAdmitsUnwrittenRows reports whether time alone can bring a row into a SELECT.
func queryAdmitsUnwrittenRows(query string) bool {
	return clockAdmitsRows(fromFirstCondition.FindString(bareSQL(query)))
}

// clockAdmitsRows reports whether time can make a condition true. It takes [bareSQL].
func clockAdmitsRows(sql string) bool {
	if !negates.MatchString(harmlessNot.ReplaceAllString(sql, "")) && !readsTimeOfDay.MatchString(sql) {
		sql = laterThanClock.ReplaceAllString(sql, "")
	}
	return readsClock.MatchString(sql)
}
