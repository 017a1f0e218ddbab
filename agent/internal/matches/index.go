package matches

import (
	"cmp"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/regatta-dev/regatta/agent/internal/matches/backlog"
	"github.com/regatta-dev/regatta/internal/wait"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

const (
	// awaitPodFor is how long a server is remembered once it has gone. The last
	// word of its Pod comes by another watch, and may be that much later.
	awaitPodFor = 5 * time.Second
	// resendFor is how old an end may be that a new leader finds on a server, and sends.
	resendFor = 6 * time.Hour
	// maxUnlogged bounds the ends that wait for a log that is stuck.
	maxUnlogged = 4096
)

// index holds the servers that tell of a match or a failure, and puts each end in the backlog
// once. Every use of it empties the inbox first, so it is never behind the store.
type index struct {
	inbox   *inbox
	builds  *builds
	backlog *backlog.Backlog // nil without a hub
	// news says that there may be something to deliver.
	news wait.Signal

	// mu may be taken under the store's lock: never call the store under it.
	mu       sync.Mutex
	entries  map[types.UID]*entry
	byID     map[string]types.UID      // the server of each running match, end and failure
	owed     map[string]struct{}       // see owed.go
	exited   map[types.UID]*corev1.Pod // by server
	held     map[types.UID]time.Time   // since when each finalizer has waited
	gone     []departure               // the servers that went before their Pods were seen to, oldest first
	unlogged []*uplinkv1.Record
}

func newIndex(in *inbox, b *builds, pending *backlog.Backlog) *index {
	return &index{
		inbox: in, builds: b, backlog: pending, news: wait.NewSignal(),
		entries: map[types.UID]*entry{}, byID: map[string]types.UID{}, owed: map[string]struct{}{},
		exited: map[types.UID]*corev1.Pod{}, held: map[types.UID]time.Time{},
	}
}

// lock takes the lock, and applies the changes that wait.
func (x *index) lock() {
	x.mu.Lock()
	for _, c := range x.inbox.takeChanges() {
		if c.server != nil {
			x.update(c.server, c.first)
		} else {
			x.updatePod(c)
		}
	}
}

func (x *index) catchUp() {
	x.lock()
	x.mu.Unlock()
}

// hold reports whether a server's finalizer should wait.
func (x *index) hold(server types.UID) bool {
	x.lock()
	defer x.mu.Unlock()
	e := x.entries[server]
	if e == nil || x.backlog.Safe(e.ticket) {
		return false
	}
	since := cmp.Or(x.held[server], time.Now())
	x.held[server] = since
	return time.Since(since) < MaxHold
}

// entryOf returns the entry that tells of an id, or nil.
func (x *index) entryOf(id string) *entry {
	x.lock()
	defer x.mu.Unlock()
	return x.entries[x.byID[id]]
}

// entriesWhere returns the entries that pass a test, which must be quick.
func (x *index) entriesWhere(test func(*entry) bool) (found []*entry) {
	x.lock()
	defer x.mu.Unlock()
	for _, e := range x.entries {
		if test(e) {
			found = append(found, e)
		}
	}
	return found
}
