package links

import (
	"sync"

	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

const (
	// maxAnswered bounds one cluster's queue. Beyond it, the oldest are dropped.
	maxAnswered = 8192
	// flushAnswered is how many are worth a message of their own.
	flushAnswered = 512
)

// Answered tells a cluster that a caller has been given an attempt's server. It never
// blocks. The news goes with the next message, on this stream or on the cluster's next.
func (l *Links) Answered(cluster, namespace, attempt string) {
	if l.answered.add(cluster, &uplinkv1.Name{Namespace: namespace, Name: attempt}) < flushAnswered {
		return
	}
	if k := l.find(cluster); k != nil {
		k.outbox.wake.Notify()
	}
}

// answeredQueues holds the answered attempts that each cluster has yet to be told of. It outlives streams.
type answeredQueues struct {
	mu        sync.Mutex
	byCluster map[string][]*uplinkv1.Name
}

// add returns how many are queued now.
func (q *answeredQueues) add(cluster string, attempts ...*uplinkv1.Name) int {
	if len(attempts) == 0 {
		return 0
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	queue := q.byCluster[cluster]
	queue = append(queue, attempts...)
	q.byCluster[cluster] = queue[max(0, len(queue)-maxAnswered):]
	return len(q.byCluster[cluster])
}

// take empties a cluster's queue. All go in one message, so that no later call overtakes any.
func (q *answeredQueues) take(cluster string) []*uplinkv1.Name {
	q.mu.Lock()
	defer q.mu.Unlock()
	queue := q.byCluster[cluster]
	delete(q.byCluster, cluster)
	return queue
}
