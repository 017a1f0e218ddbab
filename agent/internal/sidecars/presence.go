package sidecars

import (
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// presence knows which servers are settled: their sidecar is connected and has
// no backlog. Any other server may have a Shutdown that nobody has heard yet.
type presence struct {
	// notify hears of each change, under the mutex.
	notify func(server types.UID, settled bool)

	mu sync.Mutex
	// witnesses counts, for each settled server, the streams that say so.
	witnesses map[types.UID]int
	// unreported holds the servers that changed since the last report. It is nil while nobody reports.
	unreported map[types.UID]struct{}
	// wake holds a token whenever there may be something to report.
	wake chan struct{}
}

func newPresence(notify func(types.UID, bool)) *presence {
	return &presence{notify: notify, witnesses: map[types.UID]int{}, wake: make(chan struct{}, 1)}
}

func (p *presence) add(server types.UID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.witnesses[server]++; p.witnesses[server] == 1 {
		p.changed(server, true)
	}
}

func (p *presence) remove(server types.UID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.witnesses[server]--; p.witnesses[server] == 0 {
		delete(p.witnesses, server)
		p.changed(server, false)
	}
}

func (p *presence) changed(server types.UID, settled bool) {
	p.notify(server, settled)
	if p.unreported != nil {
		p.unreported[server] = struct{}{}
		p.signal()
	}
}

func (p *presence) signal() {
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

// startReporting makes every settled server news.
func (p *presence) startReporting() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unreported = make(map[types.UID]struct{}, len(p.witnesses))
	for server := range p.witnesses {
		p.unreported[server] = struct{}{}
	}
	p.signal()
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
	settled := map[string]bool{}
	for server := range p.unreported {
		if len(settled) == limit {
			p.signal()
			break
		}
		settled[string(server)] = p.witnesses[server] > 0
		delete(p.unreported, server)
	}
	return settled
}
