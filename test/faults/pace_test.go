package faults_test

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/regatta-dev/regatta/test/internal/rig"
)

const (
	// briskRead is how long an API server may take over a small read, on a machine that keeps up.
	briskRead   = 40 * time.Millisecond
	maxSlowdown = 30
)

// pace slows the load on a machine that is short of CPU, where a steady one
// would only pile up until nothing worked. It goes by the quickest API server,
// so a fault in one does not thin out the load that is meant to meet it.
type pace struct {
	mu    sync.Mutex
	reads map[string]time.Duration // by cluster, a moving average
}

func newPace(watchers *crew, clusters []*rig.Cluster) *pace {
	p := &pace{reads: map[string]time.Duration{}}
	for _, cluster := range clusters {
		p.reads[cluster.Name] = 0
	}
	for _, cluster := range clusters {
		watchers.start(func(ctx context.Context) { p.measure(ctx, cluster) })
	}
	return p
}

func (p *pace) measure(ctx context.Context, cluster *rig.Cluster) {
	for sleep(ctx, 250*time.Millisecond) {
		began := time.Now()
		if cluster.Clientset.CoreV1().RESTClient().Get().Resource("namespaces").Name(namespace).MaxRetries(0).Do(ctx).Error() != nil {
			continue
		}
		p.mu.Lock()
		p.reads[cluster.Name] = (3*p.reads[cluster.Name] + min(time.Since(began), maxSlowdown*briskRead)) / 4
		p.mu.Unlock()
	}
}

func (p *pace) stretch(d time.Duration) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	quickest := time.Duration(math.MaxInt64)
	for _, read := range p.reads {
		quickest = min(quickest, read)
	}
	return time.Duration(float64(d) * max(1, float64(quickest)/float64(briskRead)))
}
