package sqlclock

import (
	"regexp"
	"slices"
	"strings"
)

// builtinFamily matches the functions of the servers and of PostGIS that share a prefix.
var builtinFamily = regexp.MustCompile(`^(?:jsonb?|regexp|array|st)_`)

// builtins are the words that may come before a parenthesis in Postgres, its usual extensions, MySQL or SQLite, and are not a user's function.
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
	current_date current_time current_timestamp localtime localtimestamp utc_date utc_time utc_timestamp
	as of operator similar symmetric asymmetric placing collate within nchar nvarchar dec double real varbinary
	abbrev acos acosd acosh area asin asind asinh atan atan2 atan2d atand atanh bit_length bool bound_box box bpchar broadcast cbrt center
	cidr circle convert_from convert_to cosd cosh cot cotd datemultirange degrees diameter enum_first enum_last enum_range factorial family
	float4 float8 gcd generate_series generate_subscripts get_bit get_byte hashtextextended height host hostmask inet inet_merge
	inet_same_family int2 int4 int4multirange int8 int8multirange isclosed isopen justify_days justify_hours justify_interval lcm line
	lower_inc lower_inf lseg macaddr make_time masklen min_scale money multirange netmask network normalize npoints nummultirange numnode
	overlay parse_ident path phraseto_tsquery point polygon quote_ident quote_literal quote_nullable radians radius range_merge row_to_json
	scale set_bit set_byte set_masklen setweight sha224 sha384 sha512 sind sinh strip tand tanh text timetz to_ascii to_hex trim_array
	trim_scale ts_delete ts_filter ts_headline ts_rank ts_rank_cd tsmultirange tstzmultirange tsvector_to_array unistr upper_inc upper_inf
	uuid_extract_timestamp uuid_extract_version varbit width width_bucket xml_is_well_formed xmlexists xpath xpath_exists pg_column_size
	pg_input_is_valid pg_typeof
	akeys avals defined difference digest dmetaphone earth_box earth_distance exist geography geometry geometrytype hstore levenshtein
	ll_to_earth metaphone nlevel similarity strict_word_similarity subltree subpath word_similarity
	addtime bin charset coercibility collation compress conv dayname elt export_set from_base64 from_days get_format inet6_aton inet6_ntoa
	insert is_ipv4 is_ipv4_compat is_ipv4_mapped is_ipv6 is_uuid lengthb make_set maketime mbrcontains mbrcoveredby mbrcovers mbrdisjoint
	mbrequals mbrintersects mbroverlaps mbrtouches mbrwithin linestring microsecond monthname nvl nvl2 oct ord period_add period_diff quote
	sec_to_time sha space subtime time_format time_to_sec to_base64 to_seconds uncompress weekofyear extractvalue add_months
	likelihood unicode zeroblob`)

// builtinSchemas are where a server keeps its own functions, or by custom those of extensions.
var builtinSchemas = []string{"pg_catalog", "extensions"}

// callsOwnFunction reports whether the SQL may call a function of the user's. That may read anything, and be redefined.
func (l tokens) callsOwnFunction() bool {
	for i, t := range l {
		isSizedType := l.at(i-1) == "::" || l.at(i-1) == "as"
		if t.name == "" || l.at(i+1) != "(" || isSizedType {
			continue
		}
		if !slices.Contains(builtins, t.name) && !builtinFamily.MatchString(t.name) {
			return true
		}
		isPostGIS := strings.HasPrefix(t.name, "st_") // it is installed in any schema
		if i >= 2 && l.at(i-1) == "." && !isPostGIS && !slices.Contains(builtinSchemas, l[i-2].name) {
			return true
		}
	}
	return false
}
