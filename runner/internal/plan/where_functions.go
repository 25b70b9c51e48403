package plan

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// call matches a name before a parenthesis in [bareSQL], with the dot or the cast that may come before it.
	call = regexp.MustCompile(`(\.|::|\bas\b)?\s*(''|[\pL_][\pL\pN_$]*)\s*\(`)
	// builtinFamily matches the servers' functions that share a prefix.
	builtinFamily = regexp.MustCompile(`^(?:jsonb?|regexp|array|st)_`)
)

// builtins are the words that may come before a parenthesis in Postgres, MySQL or SQLite, and are not a user's function.
var builtins = strings.Fields(`
	all and any array between case distinct div else escape exists filter for from glob ilike in interval is join like match against
	not on or over overlaps regexp rlike row select some then to using values when where xor zone by both leading trailing
	cast convert coalesce nullif ifnull isnull if iif greatest least typeof num_nulls num_nonnulls likely unlikely
	binary bit char character decimal float numeric varchar varying timestamptz
	abs ceil ceiling floor round trunc truncate mod sign sqrt power pow exp ln log log2 log10 pi sin cos tan bit_count min max sum avg count
	ascii btrim char_length character_length chr concat concat_ws crc32 decode encode field find_in_set format hashtext hex initcap instr
	lcase left length locate lower lpad ltrim md5 mid octet_length position printf repeat replace reverse right rpad rtrim sha1 sha2 sha256
	soundex split_part starts_with strcmp string_to_array strpos substr substring substring_index translate trim ucase unaccent unhex upper
	to_char to_date to_number to_timestamp to_json to_jsonb to_tsvector to_tsquery plainto_tsquery websearch_to_tsquery
	json cardinality unnest isempty daterange tsrange tstzrange int4range int8range numrange inet_aton inet_ntoa uuid_to_bin bin_to_uuid
	date time timestamp datetime julianday strftime unixepoch extract date_part date_trunc date_bin date_add date_sub date_format adddate subdate
	datediff timediff timestampadd timestampdiff str_to_date from_unixtime unix_timestamp convert_tz timezone isfinite last_day to_days
	make_date make_interval make_timestamp make_timestamptz makedate year quarter month week yearweek day dayofmonth dayofweek dayofyear
	weekday hour minute second now age curdate curtime sysdate timeofday clock_timestamp statement_timestamp transaction_timestamp
	current_date current_time current_timestamp localtime localtimestamp utc_date utc_time utc_timestamp`)

// callsOwnFunction reports whether [bareSQL] may call a function of the user's. That may read anything, and be redefined.
func callsOwnFunction(sql string) bool {
	for _, match := range call.FindAllStringSubmatch(sql, -1) {
		before, name := match[1], match[2]
		switch {
		case before == "::", before == "as", name == "as": // a type with a size, or a table of WITH
		case before == ".":
			return true
		case !slices.Contains(builtins, name) && !builtinFamily.MatchString(name):
			return true
		}
	}
	return false
}
