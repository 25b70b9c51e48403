// Package dbconn is what the connectors of database servers share in order to
// connect: the config, TLS, the SSH tunnel, the address that identifies a server, and the
// meaning of a network error.
package dbconn

import (
	"cmp"
	"context"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lighterdata/lighter/internal/sshconn"
	"github.com/lighterdata/lighter/protocol"
)

// Timeout bounds connecting, TLS and logging in.
const Timeout = 15 * time.Second

// direct notices a peer that has vanished within about a minute, and keeps a
// quiet connection open through NAT.
var direct = &net.Dialer{
	Timeout:         Timeout,
	KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 30 * time.Second, Interval: 10 * time.Second, Count: 4},
}

// Config says where a server is. A key that is set overrides that part of the URL.
type Config struct {
	URL      string `json:"url,omitempty" title:"URL" doc:"The connection as one URL. Any key below overrides its part of it." secret:"true"`
	Host     string `json:"host,omitempty" title:"Host" doc:"Name or address of the server." example:"db.internal"`
	Port     int    `json:"port,omitempty" example:"6543" title:"Port" doc:"Port of the server, if not the usual one." min:"1" max:"65535"`
	User     string `json:"user,omitempty" title:"User" doc:"The user to log in as."`
	Password string `json:"password,omitempty" title:"Password" doc:"That user's password." secret:"true"`
	Database string `json:"database,omitempty" title:"Database" doc:"Name of the database."`

	TLS     string `json:"tls,omitempty" title:"TLS" group:"tls" enum:"disable,prefer,require,verify-ca,verify-full" doc:"How far to insist on TLS. The default is verify-full with tls_ca, require with tls_cert, and otherwise prefer."`
	TLSCA   string `json:"tls_ca,omitempty" title:"CA certificate" group:"tls" multiline:"true" doc:"PEM text of the authorities to trust, in place of the system's."`
	TLSCert string `json:"tls_cert,omitempty" title:"Client certificate" group:"tls" multiline:"true" doc:"PEM text of the certificate to log in with."`
	TLSKey  string `json:"tls_key,omitempty" title:"Client key" group:"tls" multiline:"true" secret:"true" doc:"PEM text of that certificate's key, not encrypted."`

	SSH sshconn.Config `json:"ssh,omitzero" group:"ssh" title:"SSH tunnel" doc:"An SSH server to connect through: host, port, user, private_key, password and host_key."`
}

// Tunneled reports whether connections go through an SSH server, which then resolves the database's name.
func (c Config) Tunneled() bool { return c.SSH != sshconn.Config{} }

// DialFunc returns what opens every connection to the server.
func (c Config) DialFunc() func(ctx context.Context, network, address string) (net.Conn, error) {
	if c.Tunneled() {
		return (&sshconn.Tunnel{Config: c.SSH}).DialContext
	}
	return direct.DialContext
}

// Address is [Address] for this config's server. A tunnel is no part of it, but "this machine" is then the SSH server.
func (c Config) Address(scheme, host string, port int, database string) string {
	if c.Tunneled() && canonicalHost(host) == "localhost" {
		host = c.SSH.Hostname()
	}
	return Address(scheme, host, port, database)
}

// Merge returns the config as one URL, whose scheme is one of schemes.
func (c Config) Merge(schemes ...string) (*url.URL, error) {
	u, err := url.Parse(cmp.Or(strings.TrimSpace(c.URL), schemes[0]+"://"))
	// The parser's own error quotes the password, and so might a host, path or
	// fragment that was cut from a password with a bare "/", "?" or "#".
	if err != nil || !slices.Contains(schemes, u.Scheme) || u.Opaque != "" || u.Fragment != "" ||
		u.User == nil && strings.Contains(u.Path+u.RawQuery, "@") && !u.Query().Has("user") {
		return nil, protocol.Configf(`"url" is not of the form %s://user:password@host:port/database`, schemes[0]).
			WithHint(`percent-encode any of / ? # %% and space in the password, or give it as "password"`)
	}
	if c.Host != "" || c.Port != 0 {
		host, port := cmp.Or(strings.Trim(c.Host, "[]"), u.Hostname()), u.Port()
		if c.Port != 0 {
			port = strconv.Itoa(c.Port)
		}
		u.Host = strings.TrimSuffix(net.JoinHostPort(host, port), ":")
	}
	if u.Hostname() == "" && !u.Query().Has("host") {
		return nil, protocol.Configf("the config names no server").WithHint(`set "url", or "host", "user", "password" and "database"`)
	}
	password, _ := u.User.Password()
	u.User = url.UserPassword(cmp.Or(c.User, u.User.Username()), cmp.Or(c.Password, password))
	if c.Database != "" {
		u.Path, u.RawPath = "/"+c.Database, ""
	}
	return u, nil
}

// Address returns a [protocol.Identity] address, in which every way to say
// "this machine" reads the same.
func Address(scheme, host string, port int, database string) string {
	return scheme + "://" + net.JoinHostPort(canonicalHost(host), strconv.Itoa(port)) + "/" + database
}

func canonicalHost(host string) string {
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	if ip := net.ParseIP(host); host == "host.docker.internal" || strings.HasPrefix(host, "/") ||
		ip.Equal(net.IPv4(127, 0, 0, 1)) || ip.Equal(net.IPv6loopback) || ip.IsUnspecified() {
		return "localhost"
	}
	return host
}
