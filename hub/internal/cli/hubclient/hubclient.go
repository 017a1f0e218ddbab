// Package hubclient connects a command to the hub that its flags and configuration file name.
package hubclient

import (
	"context"
	"fmt"
	"math"
	"net"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"
	"google.golang.org/grpc/status"

	"github.com/regatta-dev/regatta/internal/cli"
	"github.com/regatta-dev/regatta/internal/textfile"
)

// CallTimeout bounds a call that sets no deadline of its own.
const CallTimeout = 30 * time.Second

// Dial returns a connection to the first of the hubs that answers. The
// errors of its unary calls read plainly, and still hold their gRPC status.
func Dial(cmd *cobra.Command) (*grpc.ClientConn, error) {
	cfg, err := LoadConfig(cmd)
	if err != nil {
		return nil, err
	}
	security, token, err := cfg.credentials()
	if err != nil {
		return nil, err
	}
	var state resolver.State
	for _, hub := range cfg.Hubs {
		hub = strings.TrimSpace(hub)
		if _, _, err := net.SplitHostPort(hub); err != nil {
			return nil, fmt.Errorf("the hub's address %q is not HOST:PORT", hub)
		}
		state.Addresses = append(state.Addresses, resolver.Address{Addr: hub, ServerName: hub})
	}
	hubs := manual.NewBuilderWithScheme("regatta")
	hubs.InitialState(state)
	return grpc.NewClient("regatta:///hub",
		grpc.WithResolvers(hubs),
		grpc.WithTransportCredentials(credentials.NewTLS(security)),
		grpc.WithPerRPCCredentials(token),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 5 * time.Second}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
		grpc.WithChainUnaryInterceptor(plainErrors(strings.Join(cfg.Hubs, ", ")), failOver(hubs, state.Addresses)),
	)
}

// readToken refuses what cannot go in a header, so that the error names the file.
func readToken(path string) (bearerToken, error) {
	content, err := textfile.Read(path)
	if err != nil {
		return "", fmt.Errorf("read your token: %w", err)
	}
	token := strings.TrimSpace(string(content))
	if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r < ' ' || r > '~' }) {
		return "", fmt.Errorf("%s does not hold a token: it must be one line from 'regatta token create'", path)
	}
	return bearerToken(token), nil
}

type bearerToken string

func (bearerToken) RequireTransportSecurity() bool { return true }

func (t bearerToken) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	if t == "" {
		return nil, nil
	}
	return map[string]string{"authorization": "Bearer " + string(t)}, nil
}

func plainErrors(hubs string) grpc.UnaryClientInterceptor {
	return func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
		if _, bounded := ctx.Deadline(); !bounded {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, CallTimeout)
			defer cancel()
		}
		var reached peer.Peer
		err := invoke(ctx, method, request, reply, conn, append(opts, grpc.Peer(&reached))...)
		if err == nil {
			return nil
		}
		s := status.Convert(err)
		switch {
		case reached.Addr == nil && (s.Code() == codes.Unavailable || s.Code() == codes.DeadlineExceeded):
			return &hubError{s, fmt.Sprintf("cannot reach the hub at %s: %s", hubs, s.Message())}
		case s.Code() == codes.DeadlineExceeded:
			return &hubError{s, "the hub did not answer in time"}
		default:
			return &hubError{s, s.Message()}
		}
	}
}

// PlainError makes the error of a stream read as those of unary calls do.
func PlainError(err error) error {
	if s, fromHub := status.FromError(err); err != nil && fromHub {
		return &hubError{s, s.Message()}
	}
	return err
}

// hubError is a gRPC status without its wrapping.
type hubError struct {
	status  *status.Status
	message string
}

func (e *hubError) GRPCStatus() *status.Status { return e.status }

func (e *hubError) Error() string {
	lines := strings.Split(e.message, "\n")
	for i, line := range lines {
		lines[i] = cli.Printable(line)
	}
	return strings.Join(lines, "\n")
}
