package sqlread

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/internal/colname"
	"github.com/lighterdata/lighter/protocol"
)

// A SQLDigest stands for some SQL, whose literals may be values of a protected column.
type SQLDigest struct {
	// Outline leaves out the literals.
	Outline string `json:"outline"`
	// Whole is keyed if the SQL has literals and names a protected column. It is empty if there is then no key.
	Whole string `json:"whole,omitempty"`
	KeyID string `json:"key_id,omitempty"`
}

var (
	literalPattern = regexp.MustCompile(`'(?:[^'\\]|\\.)*'|"[^"]*"|\$\w*\$(?s:.*)\$\w*\$|\b\d\w*`)
	// layoutPattern matches white space, and the quoted text in which that is more than layout.
	layoutPattern = regexp.MustCompile(`'[^']*'|"[^"]*"|--.*\n|\s+`)
)

func withoutLayout(sql string) string {
	return layoutPattern.ReplaceAllStringFunc(strings.TrimSpace(sql), func(match string) string {
		if strings.TrimSpace(match) == "" {
			return " "
		}
		return match
	})
}

func keyedDigest(key []byte, text string) string {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(text))
	return fmt.Sprintf("%.8x", mac.Sum(nil))
}

func keyID(key []byte) string { return keyedDigest(key, "") }

// sqlKeys returns the keys that the request has for digests of SQL, the more lasting one first.
func (r *Read) sqlKeys() [][]byte {
	keys := [][]byte{r.Request.Protection.Key, r.Request.Protection.FilterKey}
	return slices.DeleteFunc(keys, func(key []byte) bool { return key == nil })
}

// DigestSQL returns what a state may hold of some SQL.
func (r *Read) DigestSQL(sql string) SQLDigest {
	if sql == "" {
		return SQLDigest{}
	}
	sql = withoutLayout(sql)
	outline, folded := literalPattern.ReplaceAllString(sql, "?"), colname.Fold(sql)
	namesProtected := slices.ContainsFunc(r.Table.Columns, func(c Column) bool {
		return Protected(r.Request, c.Name) && strings.Contains(folded, colname.Fold(c.Name))
	})
	d, keys := SQLDigest{Outline: shortDigest(outline)}, r.sqlKeys()
	switch {
	case !namesProtected || outline == sql:
		d.Whole = shortDigest(sql)
	case len(keys) > 0:
		d.Whole, d.KeyID = keyedDigest(keys[0], sql), keyID(keys[0])
	}
	return d
}

// A Comparison says how some SQL relates to a saved digest.
type Comparison int

// The comparisons.
const (
	Unedited Comparison = iota
	Edited
	// KeyLost is for SQL whose literals may have been edited, since the digest was made with a key that is gone.
	KeyLost
)

// KeyLostReason says why an upsert reads all rows again after [KeyLost].
const KeyLostReason = "its filter names a hidden column, and the key that it was remembered by is gone (a hash key would outlast the store)"

// CompareSQL compares SQL with the digest that an earlier read has saved.
func (r *Read) CompareSQL(sql string, saved SQLDigest) Comparison {
	if r.DigestSQL(sql).Outline != saved.Outline {
		return Edited
	}
	sql = withoutLayout(sql)
	keys := r.sqlKeys()
	savedKey := slices.IndexFunc(keys, func(key []byte) bool { return keyID(key) == saved.KeyID })
	switch {
	case saved.Whole == "", saved.Whole == shortDigest(sql):
		return Unedited
	case savedKey >= 0 && saved.Whole == keyedDigest(keys[savedKey], sql):
		return Unedited
	case savedKey >= 0, saved.KeyID == "":
		return Edited
	case r.Request.Protection.Key != nil: // to set a new hash key is the user's word that nothing was edited
		return Unedited
	}
	return KeyLost
}

// CannotCompare is the failure of a stream that cannot go on after [KeyLost]. what names the SQL.
func (r *Read) CannotCompare(what string) error {
	return protocol.CodeHashKeyMissing.Refusef("the %s of %s names a hidden column, and the key that it was remembered by is gone, so an edit of it would not show", what, r.Table.ID).
		WithHint("if it is as it was, give the connection a hash_key or set LIGHTER_SECRET_KEY, which outlast the store. Otherwise %s", r.reloadHint())
}
