// Package api serves the game server SDK over gRPC, REST and WebSocket.
package api

import (
	"context"

	"google.golang.org/grpc"

	sdkpb "github.com/regatta-dev/regatta/proto/agones/sdk"
	alphapb "github.com/regatta-dev/regatta/proto/agones/sdk/alpha"
	betapb "github.com/regatta-dev/regatta/proto/agones/sdk/beta"
	sidecarv1 "github.com/regatta-dev/regatta/proto/regatta/sidecar/v1"
	"github.com/regatta-dev/regatta/sidecar/internal/change"
)

const maxRequestBytes = 256 << 10

// Backend keeps the GameServer: in a cluster, or in memory.
type Backend interface {
	// Stored returns the server as it is stored.
	Stored(context.Context) (*sdkpb.GameServer, error)
	// Watch calls send with the stored server and with each later version.
	Watch(ctx context.Context, send func(*sdkpb.GameServer) error) error
	// View returns the server with the game's unstored calls applied.
	View(context.Context) (change.View, error)
	// Submit takes over a call, and returns the view that follows from it.
	Submit(context.Context, *sidecarv1.Call) (change.View, error)
}

// Request describes one SDK call to an observer.
type Request struct {
	Kind Kind
	// Value is that of a label or annotation.
	Value string
}

// Kind names an SDK call as the --test flag does.
type Kind string

// The kinds of call. One counter update may be of three kinds at once.
const (
	Ready              Kind = "ready"
	Allocate           Kind = "allocate"
	Reserve            Kind = "reserve"
	Shutdown           Kind = "shutdown"
	Health             Kind = "health"
	GetGameServer      Kind = "gameserver"
	Watch              Kind = "watch"
	SetLabel           Kind = "setlabel"
	SetAnnotation      Kind = "setannotation"
	GetCounter         Kind = "getcounter"
	AddToCounter       Kind = "updatecounter"
	SetCount           Kind = "setcountcounter"
	SetCounterCapacity Kind = "setcapacitycounter"
	GetList            Kind = "getlist"
	UpdateList         Kind = "updatelist"
	AddListValue       Kind = "addlistvalue"
	RemoveListValue    Kind = "removelistvalue"
)

// Kinds returns every kind of call.
func Kinds() []Kind {
	return []Kind{
		Ready, Allocate, Reserve, Shutdown, Health, GetGameServer, Watch, SetLabel, SetAnnotation,
		GetCounter, AddToCounter, SetCount, SetCounterCapacity, GetList, UpdateList, AddListValue, RemoveListValue,
	}
}

// Server turns SDK requests into calls on a backend.
type Server struct {
	Backend Backend
	// Observe hears of each request before it is served. It must not block.
	Observe func(Request)
	// Local selects the wording of local mode, where it differs.
	Local bool
}

// GRPC returns a gRPC server with all three SDK services.
func (s *Server) GRPC() *grpc.Server {
	server := grpc.NewServer(grpc.MaxRecvMsgSize(maxRequestBytes))
	sdkpb.RegisterSDKServer(server, core{Server: s})
	betapb.RegisterSDKServer(server, beta{Server: s})
	alphapb.RegisterSDKServer(server, alpha{})
	return server
}
