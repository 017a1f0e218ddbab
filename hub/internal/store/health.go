package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	// verdictTime lets a call outlast Config.AwayAfter, until a lone member is found away.
	verdictTime = 2 * time.Second
	// inspectInterval is how often etcd is asked whether it is full.
	inspectInterval = 2 * time.Second
)

// ErrAway says that etcd is Away: lost for everyone, and not for this replica alone.
var ErrAway = errors.New("etcd is away")

var errCutOff = errors.New("this hub replica cannot reach etcd, though others may")

// IsFull reports whether etcd refused a write for lack of space. It may have stored it all the same.
func IsFull(err error) bool { return errors.Is(err, rpctypes.ErrNoSpace) }

// Health is what is known of etcd.
type Health struct {
	State State
	// Silence is the time since it last answered this replica with a quorum.
	Silence time.Duration
	// Size is that of one member's database, and Quota its limit, in bytes. Each is 0 if etcd does not say.
	Size, Quota int64
}

// Health returns what is known now. It never waits for etcd.
func (s *Store) Health() Health {
	h := s.health
	h.mu.Lock()
	defer h.mu.Unlock()
	now := time.Now()
	h.rejudge(now)
	return Health{State: h.state, Silence: now.Sub(h.answeredAt), Size: h.size, Quota: h.quota}
}

// UnlessAway runs an operation that an allocation waits for. It returns ErrAway as soon as etcd is
// Away. While it is CutOff or Unsure, it returns another error at once. Any other error, such as a
// timeout, means that etcd may be serving other replicas.
func (s *Store) UnlessAway(ctx context.Context, operation func(context.Context) error) error {
	state, present := s.health.current()
	switch state {
	case Away:
		return ErrAway
	case CutOff, Unsure:
		return errCutOff
	case Up, Full:
	}
	ctx, cancel := context.WithTimeout(ctx, s.health.known.timeout+verdictTime)
	defer cancel()
	defer context.AfterFunc(present, cancel)()
	err := operation(ctx)
	if err != nil && s.Health().State == Away {
		return ErrAway
	}
	return err
}

// NoteContact records that an agent or another replica has just been heard.
func (s *Store) NoteContact() { s.health.note(s.health.contact) }

// NotePeerSilence records another replica's Health.Silence, which it has just reported.
func (s *Store) NotePeerSilence(silence time.Duration) {
	h := s.health
	h.note(func(now time.Time) {
		if answered := now.Add(-silence); answered.After(h.peerAnsweredAt) {
			h.peerAnsweredAt = answered
		}
	})
}

// health gathers the evidence for judge, and logs each change of its verdict.
type health struct {
	log *slog.Logger

	mu    sync.Mutex
	state State
	// present ends when etcd is found Away, and is replaced when it no longer is.
	present context.Context
	leave   context.CancelFunc
	// known is the evidence, but for the spans that are measured from the times below.
	known                      evidence
	answeredAt, peerAnsweredAt time.Time
	contactAt, reconnectedAt   time.Time
	cause                      error // of the silence
	size, quota                int64
}

func newHealth(cfg Config, log *slog.Logger) *health {
	timeout := cmp.Or(cfg.AwayAfter, Timeout)
	if cfg.Replicated {
		timeout = max(timeout, minReplicaTimeout)
	}
	now := time.Now()
	present, leave := context.WithCancel(context.Background())
	return &health{
		log: log, present: present, leave: leave, answeredAt: now, contactAt: now,
		known: evidence{timeout: timeout, replicated: cfg.Replicated},
	}
}

// note changes the evidence, and judges it again.
func (h *health) note(change func(now time.Time)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	now := time.Now()
	change(now)
	h.rejudge(now)
}

// current judges afresh, because a replica that has just resumed must not act on its old verdict.
func (h *health) current() (State, context.Context) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.rejudge(time.Now())
	return h.state, h.present
}

// rejudge needs the lock.
func (h *health) rejudge(now time.Time) {
	e := h.known
	e.peerSilence, e.quiet, e.connected = now.Sub(h.peerAnsweredAt), now.Sub(h.contactAt), now.Sub(h.reconnectedAt)
	was := h.state
	h.state = judge(e)
	switch {
	case h.state == was:
		return
	case h.state == Away:
		h.leave()
	case was == Away:
		h.present, h.leave = context.WithCancel(context.Background())
	}
	h.logChange(was)
}

func (h *health) logChange(was State) {
	switch h.state {
	case Up:
		if was == Full {
			h.log.Info("etcd has space again")
		} else {
			h.log.Info("etcd is back: request ids are stored again")
		}
	case Full:
		h.log.Error("etcd is full: changes are refused, and new request ids are kept in this replica's memory only",
			"bytes", h.size, "quota", h.quota)
	case CutOff:
		h.log.Error("this replica is cut off from etcd, which others reach: it refuses requests that have an id", "error", h.cause)
	case Unsure:
		h.log.Warn("etcd does not answer, perhaps only this replica: it refuses requests that have an id", "error", h.cause)
	case Away:
		h.log.Error("etcd is away: request ids are kept in this replica's memory only", "error", h.cause)
	}
}

// contact needs the lock.
func (h *health) contact(now time.Time) {
	if now.Sub(h.contactAt) > maxQuiet {
		h.reconnectedAt = now
	}
	h.contactAt = now
}

// answered records a reply that needed a quorum.
func (h *health) answered() {
	h.note(func(now time.Time) {
		h.contact(now)
		h.answeredAt = now
		h.known.silence = 0
	})
}

// waited records one more wait for such a reply.
func (h *health) waited(d time.Duration, cause error) {
	h.note(func(time.Time) {
		h.known.silence += d
		h.cause = cause
	})
}

func (h *health) setExcused(excused bool) { h.note(func(time.Time) { h.known.excused = excused }) }

func (h *health) setFull(full bool) { h.note(func(time.Time) { h.known.full = full }) }

// inspect finds out whether etcd is full, and how many members it has. What etcd does
// not answer, or does not allow this client to ask, stays as it was.
func (s *Store) inspect(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	h := s.health
	if status, err := s.Client.Status(ctx, ""); err == nil {
		h.note(func(time.Time) { h.size, h.quota = status.DbSize, status.DbSizeQuota })
	}
	if list, err := s.Client.MemberList(ctx); err == nil {
		h.note(func(time.Time) { h.known.oneMember = len(list.Members) == 1 })
	}
	// A full etcd refuses a transaction that has a put, even one that can never run.
	never := clientv3.Compare(clientv3.Version(formatKey), "<", 0)
	if _, err := s.Client.Txn(ctx).If(never).Then(clientv3.OpPut(formatKey, "")).Commit(); err == nil {
		h.setFull(false)
	}
}

// Ping makes the smallest read that needs a quorum.
func (s *Store) Ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	if _, err := s.Client.Get(ctx, formatKey); err != nil {
		return fmt.Errorf("ping etcd: %w", err)
	}
	return nil
}
