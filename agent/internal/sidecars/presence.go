package sidecars

import (
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/regatta-dev/regatta/internal/wait"
)

// presence knows which servers are flushed: their sidecar is connected and has
// no backlog. Any other server may have a Shutdown that nobody has heard yet.
type presence struct {
	// notify hears of each change, under the mutex.
	notify func(server types.UID, flushed bool)

	mu sync.Mutex
	// streams counts, for each flushed server, the streams that say so.
	streams map[types.UID]int
	// unreported holds the servers that changed since the last report. It is nil while nobody reports.
	unreported map[types.UID]struct{}
	// wake says that there may be something to report.
	wake wait.Signal
}

func newPresence(notify func(types.UID, bool)) *presence {
	return &presence{notify: notify, streams: map[types.UID]int{}, wake: wait.NewSignal()}
}

func (p *presence) add(server types.UID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.streams[server]++
	if p.streams[server] == 1 {
		p.changed(server, true)
	}
}

func (p *presence) remove(server types.UID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.streams[server]--
	if p.streams[server] == 0 {
		delete(p.streams, server)
		p.changed(server, false)
	}
}

func (p *presence) changed(server types.UID, flushed bool) {
	p.notify(server, flushed)
	if p.unreported != nil {
		p.unreported[server] = struct{}{}
		p.wake.Notify()
	}
}

// startReporting makes every flushed server news.
func (p *presence) startReporting() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unreported = make(map[types.UID]struct{}, len(p.streams))
	for server := range p.streams {
		p.unreported[server] = struct{}{}
	}
	p.wake.Notify()
}

func (p *presence) stopReporting() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unreported = nil
}

// report takes up to limit changes.
func (p *presence) report(limit int) map[string]bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	flushed := map[string]bool{}
	for server := range p.unreported {
		if len(flushed) == limit {
			p.wake.Notify()
			break
		}
		flushed[string(server)] = p.streams[server] > 0
		delete(p.unreported, server)
	}
	return flushed
}
