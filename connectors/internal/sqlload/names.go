package sqlload

import (
	"crypto/rand"
	"encoding/hex"

	"github.com/lighterdata/lighter/connectors/internal/schema"
)

// Prefix starts the names that a load keeps for itself.
const Prefix = schema.Prefix

// newID returns 16 random hexadecimal digits.
func newID() string {
	var b [8]byte
	_, _ = rand.Read(b[:]) // it never fails
	return hex.EncodeToString(b[:])
}

// digest returns 64 hexadecimal digits that stand for the strings.
func digest(parts ...string) string { return schema.Digest(parts...) }

func (tr Traits) nameRules() schema.NameRules {
	return schema.NameRules{MaxName: tr.MaxName, FoldColumns: tr.FoldColumns, Legal: tr.Legal}
}

// name returns name if the database takes it, and otherwise its stand-in.
func (tr Traits) name(name string, isTable bool) string { return tr.nameRules().Name(name, isTable) }
