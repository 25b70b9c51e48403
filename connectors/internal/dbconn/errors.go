package dbconn

import (
	"context"
	"crypto/x509"
	"errors"
	"io"
	"net"

	"github.com/lighterdata/lighter/protocol"
)

// Network returns the failure for an error of the network or of TLS, and any other error as it is.
func Network(err error) error {
	failure := func(kind protocol.FailureKind, message, hint string) error {
		return &protocol.Failure{Kind: kind, Message: message, Hint: hint, Err: err}
	}
	dns, _ := errors.AsType[*net.DNSError](err)
	op, _ := errors.AsType[*net.OpError](err)
	switch {
	case is[x509.UnknownAuthorityError](err), is[x509.CertificateInvalidError](err):
		return failure(protocol.ConfigError, "the server's certificate is not trusted", `put its authority's certificate in "tls_ca"`)
	case is[x509.HostnameError](err):
		return failure(protocol.ConfigError, "the server's certificate is for another name", `connect by that name, or set "tls" to "verify-ca"`)
	case op != nil && op.Op == "remote error":
		return failure(protocol.ConfigError, "the server refused the TLS handshake", `check "tls_cert" and "tls_key"`)
	case dns != nil && dns.IsNotFound:
		return &protocol.Failure{Kind: protocol.ConfigError, Message: "the host is not known", Hint: "check the host's name", MayPass: true, Err: err}
	case dns != nil, op != nil && op.Op == "dial", errors.Is(err, context.DeadlineExceeded):
		return failure(protocol.TransientError, "the server cannot be reached", "check the host and the port, and that the server is running")
	case op != nil, errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, net.ErrClosed):
		return Lost(err)
	}
	return err
}

// Lost returns the failure for a connection that broke.
func Lost(err error) error {
	return &protocol.Failure{Kind: protocol.TransientError, Message: "the connection to the database was lost", Err: err}
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// Classified reports whether err needs no explaining: it is nil, a
// cancellation, or a [protocol.Failure] already.
func Classified(err error) bool {
	return err == nil || errors.Is(err, context.Canceled) || is[*protocol.Failure](err)
}

// Reword returns an error that reads as text, and still unwraps to err. It
// stands in for a server's message that may quote a row.
func Reword(err error, text string) error { return reworded{err, text} }

type reworded struct {
	err  error
	text string
}

func (r reworded) Error() string { return r.text }
func (r reworded) Unwrap() error { return r.err }
