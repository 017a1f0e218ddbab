// Package feed hands each version of the GameServer to any number of watchers.
package feed

import (
	"context"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	sdkpb "github.com/regatta-dev/regatta/proto/agones/sdk"
)

const (
	// maxLag is how many versions a watcher may fall behind before it loses the oldest.
	maxLag      = 64
	maxWatchers = 1024
)

// Feed holds the latest version. Versions are shared, so nobody may modify one.
// The zero value is an empty feed.
type Feed struct {
	mu       sync.Mutex
	latest   *sdkpb.GameServer
	watchers map[chan *sdkpb.GameServer]struct{}
}

// Publish makes gs the latest version. It never waits for a watcher.
func (f *Feed) Publish(gs *sdkpb.GameServer) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.latest = gs
	for versions := range f.watchers {
		if len(versions) == maxLag {
			select {
			case <-versions:
			default:
			}
		}
		versions <- gs // There is room, because only the holder of mu sends.
	}
}

// Watch calls send with the latest version, if there is one, and then with each
// new one, until send fails or ctx ends.
func (f *Feed) Watch(ctx context.Context, send func(*sdkpb.GameServer) error) error {
	versions, err := f.join()
	if err != nil {
		return err
	}
	defer f.leave(versions)
	for {
		select {
		case <-ctx.Done():
			return status.FromContextError(ctx.Err()).Err()
		case gs := <-versions:
			if err := send(gs); err != nil {
				return err
			}
		}
	}
}

func (f *Feed) join() (chan *sdkpb.GameServer, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.watchers) == maxWatchers {
		return nil, status.Errorf(codes.ResourceExhausted, "%d watches are open already", maxWatchers)
	}
	if f.watchers == nil {
		f.watchers = map[chan *sdkpb.GameServer]struct{}{}
	}
	versions := make(chan *sdkpb.GameServer, maxLag)
	if f.latest != nil {
		versions <- f.latest
	}
	f.watchers[versions] = struct{}{}
	return versions, nil
}

func (f *Feed) leave(versions chan *sdkpb.GameServer) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.watchers, versions)
}
