package testenv

import (
	"context"
	"io"
	"net"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/time/rate"
)

// A Proxy stands between a test's clients and one of its servers.
type Proxy struct {
	// URL is the server's, with the proxy's address.
	URL string
	// Received counts the bytes that clients have had from the server.
	Received atomic.Int64
	// StallAt, unless it is 0, is the count of Received at which nothing more is passed on.
	StallAt atomic.Int64
	// CutAt, unless it is 0, is the count of Received at which one connection is closed. It is then 0 again.
	CutAt atomic.Int64

	// bytesPerSecond holds for each direction of each connection.
	bytesPerSecond rate.Limit
}

// Unthrottled is a rate that holds nothing up.
const Unthrottled = float64(rate.Inf)

// proxyPiece is the most bytes that are passed on at once.
const proxyPiece = 64 << 10

// StartProxy returns a proxy to the server at the URL, which ends with the test.
func StartProxy(t testing.TB, server string, bytesPerSecond float64) *Proxy {
	t.Helper()
	address, err := url.Parse(server)
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	target := address.Host
	address.Host = listener.Addr().String()
	p := &Proxy{URL: address.String(), bytesPerSecond: rate.Limit(bytesPerSecond)}
	context.AfterFunc(t.Context(), func() { listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(t.Context(), client, target)
		}
	}()
	return p
}

// Stalled reports whether the proxy has reached StallAt.
func (p *Proxy) Stalled() bool {
	limit := p.StallAt.Load()
	return limit > 0 && p.Received.Load() >= limit
}

func (p *Proxy) serve(ctx context.Context, client net.Conn, target string) {
	defer client.Close()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer server.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		defer cancel()
		p.pass(ctx, server, client)
	}()
	go func() {
		defer cancel()
		p.pass(ctx, countingWriter{ctx, p, client}, server)
	}()
	<-ctx.Done()
}

func (p *Proxy) pass(ctx context.Context, to io.Writer, from io.Reader) {
	limiter := rate.NewLimiter(p.bytesPerSecond, 2*proxyPiece)
	piece := make([]byte, proxyPiece)
	for {
		n, err := from.Read(piece)
		if err != nil || limiter.WaitN(ctx, n) != nil {
			return
		}
		if _, err := to.Write(piece[:n]); err != nil {
			return
		}
	}
}

// A countingWriter writes to a client until the proxy stalls, and then waits for the connection's end.
type countingWriter struct {
	ctx    context.Context
	proxy  *Proxy
	client io.Writer
}

func (w countingWriter) Write(piece []byte) (int, error) {
	if w.proxy.Stalled() {
		<-w.ctx.Done()
		return 0, w.ctx.Err()
	}
	if limit := w.proxy.CutAt.Load(); limit > 0 && w.proxy.Received.Load() >= limit && w.proxy.CutAt.CompareAndSwap(limit, 0) {
		return 0, net.ErrClosed
	}
	w.proxy.Received.Add(int64(len(piece)))
	return w.client.Write(piece)
}
