package dbconn

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lighterdata/lighter/internal/sshconn"
)

func TestAnAddressIsWhereTheDatabaseIs(t *testing.T) {
	for _, tt := range []struct{ bastion, host, want string }{
		{"", "db.internal", "db.internal"},
		{"a.example", "db.internal", "db.internal"},
		{"a.example", "localhost", "a.example"},
		{"B.example", "127.0.0.1", "b.example"},
		{"a.example", "/run/postgresql", "a.example"},
		{"127.0.0.1", "localhost", "localhost"},
	} {
		got := Config{SSH: sshconn.Config{Host: tt.bastion}}.Address("postgres", tt.host, 5432, "shop")
		assert.Equal(t, "postgres://"+tt.want+":5432/shop", got, tt)
	}
}
