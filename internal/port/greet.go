package port

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

const (
	// firstRequestTimeout is how long an idle client is waited for before it is taken for gRPC's.
	firstRequestTimeout = 30 * time.Second
	// maxGreeting holds a first request's headers, and all that flow control lets follow them.
	maxGreeting = 256 << 10
	// headerTableSize is HTTP/2's until a server sets another.
	headerTableSize = 4096
)

// Conn is an HTTP/2 connection whose TLS handshake is done. Reads start at the client's first byte.
type Conn struct {
	net.Conn

	State tls.ConnectionState
	// replay is what the port has read, and the server has not.
	replay []byte
}

func (c *Conn) Read(p []byte) (int, error) {
	if c.replay == nil {
		return c.Conn.Read(p)
	}
	n := copy(p, c.replay)
	if c.replay = c.replay[n:]; len(c.replay) == 0 {
		c.replay = nil
	}
	return n, nil
}

// greet reads a connection up to its first request, and reports whether that is REST.
//
// A gRPC client sends none before it has the server's settings, so it gets empty ones, which
// the real server's then amend. That server must see no reply to what it did not send.
func greet(ctx context.Context, secure *tls.Conn) (conn *Conn, rest bool, err error) {
	defer context.AfterFunc(ctx, func() { _ = secure.Close() })()
	_ = secure.SetDeadline(time.Now().Add(firstRequestTimeout)) // if it is closed, the reads say so
	var seen bytes.Buffer
	rest, err = readGreeting(secure, &seen)
	if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, false, err
	}
	return &Conn{Conn: secure, State: secure.ConnectionState(), replay: seen.Bytes()}, rest, secure.SetDeadline(time.Time{})
}

// readGreeting leaves in seen all that it read, except pings and the reply to its own settings.
func readGreeting(conn io.ReadWriter, seen *bytes.Buffer) (rest bool, err error) {
	client := io.TeeReader(io.LimitReader(conn, maxGreeting), seen)
	frames := http2.NewFramer(conn, client)
	frames.SetMaxReadFrameSize(maxGreeting)
	frames.ReadMetaHeaders, frames.MaxHeaderListSize = hpack.NewDecoder(headerTableSize, nil), http.DefaultMaxHeaderBytes
	if err := frames.WriteSettings(); err != nil {
		return false, err
	}
	if _, err := io.CopyN(io.Discard, client, int64(len(http2.ClientPreface))); err != nil {
		return false, err
	}
	for asked, acknowledged := false, false; err == nil && (!asked || !acknowledged); {
		start := seen.Len()
		var frame http2.Frame
		frame, err = frames.ReadFrame()
		switch frame := frame.(type) {
		case *http2.SettingsFrame:
			if frame.IsAck() {
				acknowledged = true
				seen.Truncate(start)
			}
		case *http2.PingFrame:
			seen.Truncate(start)
			err = frames.WritePing(true, frame.Data)
		case *http2.MetaHeadersFrame:
			if err == nil && !asked {
				asked = true
				rest = !slices.ContainsFunc(frame.Fields, namesGRPC)
			}
		}
	}
	return rest, err
}

func namesGRPC(header hpack.HeaderField) bool {
	return header.Name == "content-type" && strings.HasPrefix(header.Value, "application/grpc")
}
