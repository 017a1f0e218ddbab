// Package local keeps a GameServer in memory, so that a game can run with no cluster.
package local

import (
	"context"
	"sync"
	"time"

	"github.com/regatta-dev/regatta/internal/sdkrules"
	sdkpb "github.com/regatta-dev/regatta/proto/agones/sdk"
	sidecarv1 "github.com/regatta-dev/regatta/proto/regatta/sidecar/v1"
	"github.com/regatta-dev/regatta/sidecar/internal/change"
	"github.com/regatta-dev/regatta/sidecar/internal/feed"
)

// Backend applies each call at once, and allows any change of state.
type Backend struct {
	feed feed.Feed

	mu   sync.Mutex
	view change.View
	// reservation ends the current timed reservation, if there is one.
	reservation *time.Timer
}

// New returns a backend that serves gs.
func New(gs *sdkpb.GameServer) *Backend {
	b := &Backend{view: change.View{MaxListCapacity: sdkrules.DefaultMaxListCapacity}}
	b.Replace(gs)
	return b
}

// BuiltIn returns the server that is served when no file names another.
func BuiltIn(now time.Time) *sdkpb.GameServer {
	return &sdkpb.GameServer{
		ObjectMeta: &sdkpb.GameServer_ObjectMeta{
			Name:              "local",
			Namespace:         "default",
			Uid:               "1234",
			ResourceVersion:   "v1",
			Generation:        1,
			CreationTimestamp: now.Unix(),
			Labels:            map[string]string{"islocal": "true"},
			Annotations:       map[string]string{"annotation": "true"},
		},
		Spec: &sdkpb.GameServer_Spec{
			Health: &sdkpb.GameServer_Spec_Health{PeriodSeconds: 3, FailureThreshold: 5, InitialDelaySeconds: 10},
		},
		Status: &sdkpb.GameServer_Status{
			State:    "Ready",
			Address:  "127.0.0.1",
			Ports:    []*sdkpb.GameServer_Status_Port{{Name: "default", Port: 7777}},
			Counters: map[string]*sdkpb.GameServer_Status_CounterStatus{"rooms": {Count: 1, Capacity: 10}},
			Lists:    map[string]*sdkpb.GameServer_Status_ListStatus{"players": {Capacity: 100, Values: []string{"test0", "test1", "test2"}}},
		},
	}
}

// Replace serves gs in place of the current server and of all the game did to it.
func (b *Backend) Replace(gs *sdkpb.GameServer) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.cancelReservation()
	b.publish(gs)
}

// Stored returns the server.
func (b *Backend) Stored(ctx context.Context) (*sdkpb.GameServer, error) {
	view, err := b.View(ctx)
	return view.Server, err
}

// View returns the server. No call is ever unstored.
func (b *Backend) View(context.Context) (change.View, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.view, nil
}

// Watch calls send with the server and with each later version.
func (b *Backend) Watch(ctx context.Context, send func(*sdkpb.GameServer) error) error {
	return b.feed.Watch(ctx, send)
}

// Submit applies a call.
func (b *Backend) Submit(_ context.Context, call *sidecarv1.Call) (change.View, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	view, err := b.view.After(call)
	if err != nil {
		return view, err
	}
	gs := view.Server
	switch c := call.GetChange().(type) {
	case *sidecarv1.Call_Ready:
		b.enter(gs, "Ready")
	case *sidecarv1.Call_Shutdown:
		b.enter(gs, "Shutdown")
	case *sidecarv1.Call_Allocate:
		b.enter(gs, "Allocated")
		gs.ObjectMeta.Annotations = change.With(gs.ObjectMeta.Annotations, "agones.dev/last-allocated", time.Now().UTC().Format(time.RFC3339Nano))
	case *sidecarv1.Call_Reserve:
		b.enter(gs, "Reserved")
		if seconds := c.Reserve.GetSeconds(); seconds > 0 {
			b.readyAfter(time.Duration(seconds) * time.Second)
		}
	}
	b.publish(gs)
	return b.view, nil
}

func (b *Backend) enter(gs *sdkpb.GameServer, state string) {
	b.cancelReservation()
	gs.Status.State = state
}

func (b *Backend) readyAfter(d time.Duration) {
	var timer *time.Timer
	timer = time.AfterFunc(d, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.reservation == timer { // Else it was cancelled just as it fired.
			gs := change.Copy(b.view.Server)
			b.enter(gs, "Ready")
			b.publish(gs)
		}
	})
	b.reservation = timer
}

func (b *Backend) cancelReservation() {
	if b.reservation != nil {
		b.reservation.Stop()
		b.reservation = nil
	}
}

func (b *Backend) publish(gs *sdkpb.GameServer) {
	b.view.Server = gs
	b.feed.Publish(gs)
}
