// Package postgres holds what the sandbox must know of the configs that Postgres's driver takes.
package postgres

import (
	"net/url"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/launch"
)

// safeSettings are those of a URL's that name no file, socket or other server.
var safeSettings = []string{"sslmode", "sslsni", "sslnegotiation", "channel_binding", "connect_timeout", "application_name",
	"target_session_attrs", "options", "search_path", "user", "password", "dbname"}

// CheckConfined refuses a config of a Postgres connector that would lead its driver
// to the server's own files or sockets. It passes any other connector's.
func CheckConfined(ref launch.Ref, config map[string]any) error {
	if !strings.HasSuffix(ref.Name(), "-postgres") {
		return nil
	}
	text, _ := config["url"].(string)
	host, _ := config["host"].(string)
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil {
		return nil // the connector refuses it too, and says more
	}
	// A list of hosts may hold an empty one, which means the usual socket.
	if strings.ContainsAny(host+u.Host, `/\@%,`) || text != "" && strings.Trim(host, "[]")+u.Hostname() == "" {
		return protocol.Configf("the host must be one name or address, and no Unix socket of the server's").
			WithHint("a connection in the pipeline file has no such limit")
	}
	for setting := range strings.FieldsFuncSeq(u.RawQuery, func(r rune) bool { return r == '&' }) {
		if name, _, _ := strings.Cut(setting, "="); !slices.Contains(safeSettings, name) {
			return protocol.Configf(`the URL has a setting that cannot be used through the server`).
				WithHint(`paste certificates into the TLS fields; the settings that a URL may have are %s`, strings.Join(safeSettings, ", "))
		}
	}
	return nil
}
