package store

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	// electionTime is how much longer an etcd of several members may be silent. With
	// etcd's defaults an election starts within 2 s, and each split vote costs as much again.
	electionTime = 8 * time.Second
	// verdictTime lets a call outlast Config.Patience, until a lone member is found away.
	verdictTime = 2 * time.Second
	// inspectInterval is how often etcd is asked whether it has room.
	inspectInterval = 2 * time.Second
)

// ErrAway says that no member with a quorum has answered for longer than an election takes.
var ErrAway = errors.New("etcd is away")

// IsFull reports whether etcd refused a write for lack of room. It may have stored it all the same.
func IsFull(err error) bool { return errors.Is(err, rpctypes.ErrNoSpace) }

// State is what etcd can do for this replica.
type State int

// The states of etcd. It stays Up through an election, and while another member is being found.
const (
	Up   State = iota
	Full       // it reads and deletes, and stores nothing
	Away
)

// Health is what is known of etcd.
type Health struct {
	State State
	// Size is that of one member's database, and Quota its limit, in bytes. Each is 0 if etcd does not say.
	Size, Quota int64
}

// health judges etcd from probes and refusals, and logs each change.
type health struct {
	patience time.Duration
	log      *slog.Logger

	mu          sync.Mutex
	present     context.Context // ended while etcd is away
	leave       context.CancelFunc
	full        bool
	lone        bool // etcd is known to have one member, and so no elections
	excuses     int  // the reasons for silence that this process has given etcd itself
	size, quota int64
}

func newHealth(patience time.Duration, log *slog.Logger) *health {
	h := &health{patience: patience, log: log}
	h.present, h.leave = context.WithCancel(context.Background())
	return h
}

func (h *health) heard() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.present.Err() != nil {
		h.present, h.leave = context.WithCancel(context.Background())
		h.log.Info("etcd is back: request ids are stored again")
	}
}

func (h *health) silent(silence time.Duration, cause error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	allowed := h.patience
	if !h.lone {
		allowed += electionTime
	}
	if silence >= allowed && h.excuses == 0 && h.present.Err() == nil {
		h.log.Error("etcd is away: request ids are kept in this replica's memory only", "error", cause)
		h.leave()
	}
}

// excuse keeps etcd from being found away until the returned function is called.
func (h *health) excuse() (done func()) {
	count := func(n int) {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.excuses += n
	}
	count(1)
	return func() { count(-1) }
}

func (h *health) setFull(full bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case full && !h.full:
		h.log.Error("etcd is full: changes are refused, and new request ids are kept in this replica's memory only", "bytes", h.size, "quota", h.quota)
	case !full && h.full:
		h.log.Info("etcd has room again")
	}
	h.full = full
}

// Health returns what is known now. It never waits for etcd.
func (s *Store) Health() Health {
	h := s.health
	h.mu.Lock()
	defer h.mu.Unlock()
	now := Health{Size: h.size, Quota: h.quota}
	if h.present.Err() != nil {
		now.State = Away
	} else if h.full {
		now.State = Full
	}
	return now
}

// UnlessAway runs an operation that an allocation waits for. It returns ErrAway as
// soon as etcd is away. A timeout means that this is not yet known.
func (s *Store) UnlessAway(ctx context.Context, operation func(context.Context) error) error {
	s.health.mu.Lock()
	present := s.health.present
	s.health.mu.Unlock()
	if present.Err() != nil {
		return ErrAway
	}
	ctx, cancel := context.WithTimeout(ctx, s.health.patience+verdictTime)
	defer cancel()
	defer context.AfterFunc(present, cancel)()
	err := operation(ctx)
	if err != nil && present.Err() != nil {
		return ErrAway
	}
	return err
}

// inspect finds out whether etcd has room, and how many members. What etcd does
// not answer, or does not allow this client to ask, stays as it was.
func (s *Store) inspect(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	status, statusErr := s.Client.Status(ctx, "")
	list, listErr := s.Client.MemberList(ctx)
	s.health.mu.Lock()
	if statusErr == nil {
		s.health.size, s.health.quota = status.DbSize, status.DbSizeQuota
	}
	if listErr == nil {
		s.health.lone = len(list.Members) == 1
	}
	s.health.mu.Unlock()

	// A full etcd refuses a transaction that holds a put, even one that can never run.
	never := clientv3.Compare(clientv3.Version(formatKey), "<", 0)
	if _, err := s.Client.Txn(ctx).If(never).Then(clientv3.OpPut(formatKey, "")).Commit(); err == nil {
		s.health.setFull(false)
	}
}
