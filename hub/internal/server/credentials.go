package server

import (
	"net"

	"google.golang.org/grpc/credentials"

	"github.com/regatta-dev/regatta/hub/internal/auth"
	"github.com/regatta-dev/regatta/internal/port"
)

// handshaken tells gRPC of the handshake that the port has done. The only
// connections without TLS are the gateway's, in memory.
type handshaken struct {
	credentials.TransportCredentials
}

func (handshaken) ServerHandshake(conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	secure, ok := conn.(*port.Conn)
	if !ok {
		return conn, auth.Gateway{}, nil
	}
	info := &auth.Connection{TLSInfo: credentials.TLSInfo{
		State:          secure.State,
		CommonAuthInfo: credentials.CommonAuthInfo{SecurityLevel: credentials.PrivacyAndIntegrity},
	}}
	return &metered{Conn: secure, info: info}, info, nil
}

func (handshaken) Info() credentials.ProtocolInfo {
	return credentials.ProtocolInfo{SecurityProtocol: "tls"}
}
