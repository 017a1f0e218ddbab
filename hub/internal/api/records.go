package api

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

// maxRecordBytes bounds the records that wait for the database, from all clusters together.
const maxRecordBytes = 8 << 20

var errNoRoom = status.Error(codes.Unavailable, "the history is away or behind: try again shortly")

// recordGate refuses records before they are decoded. While the database is slow or away, every
// cluster sends its backlog again and again, which must not cost the hub its time or its memory.
type recordGate struct {
	// refusing says that the database would refuse them anyway.
	refusing func() bool

	// decoding lets one call in at a time, so that each sees the size of those before it.
	decoding sync.Mutex
	bytes    atomic.Int64
}

// before returns a service in which one method is behind the gate.
func (g *recordGate) before(service *grpc.ServiceDesc, method string) *grpc.ServiceDesc {
	gated := *service
	gated.Methods = slices.Clone(service.Methods)
	i := slices.IndexFunc(gated.Methods, func(m grpc.MethodDesc) bool { return m.MethodName == method })
	gated.Methods[i].Handler = func(impl any, ctx context.Context, decode func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) {
		var held int64
		defer func() { g.bytes.Add(-held) }()
		return service.Methods[i].Handler(impl, ctx, func(message any) (err error) {
			held, err = g.admit(decode, message.(proto.Message))
			return err
		}, intercept)
	}
	return &gated
}

// admit returns the bytes that the call now holds.
func (g *recordGate) admit(decode func(any) error, message proto.Message) (int64, error) {
	g.decoding.Lock()
	defer g.decoding.Unlock()
	if g.bytes.Load() >= maxRecordBytes || g.refusing() {
		return 0, errNoRoom
	}
	if err := decode(message); err != nil {
		return 0, err
	}
	size := int64(proto.Size(message))
	g.bytes.Add(size)
	return size, nil
}
