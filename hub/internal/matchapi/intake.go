package matchapi

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"k8s.io/utils/lru"

	"github.com/regatta-dev/regatta/hub/internal/history"
	"github.com/regatta-dev/regatta/hub/internal/metrics"
	"github.com/regatta-dev/regatta/internal/match"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

const (
	// intakeTimeout is how long a cluster's call waits for its turn at the database.
	intakeTimeout = 2 * time.Second
	// remembered is how many records a hub without a history can tell from new ones: half a minute's worth at 2,000 a second.
	remembered = 1 << 16
)

// Intake takes the clusters' records into the history, and counts each when it is first stored. Its errors are gRPC statuses.
type Intake struct {
	history  *history.History
	counts   *metrics.Matches
	log      *slog.Logger
	warnings rate.Sometimes
	// failed says that the last call to the history did.
	failed atomic.Bool

	mu sync.Mutex
	// seen stands in for a history that is off. It has the highest count of each seenKey, which is 1 for an end or a failure.
	seen *lru.Cache
}

type seenKey struct{ cluster, id string }

// NewIntake returns an Intake.
func NewIntake(h *history.History, counts *metrics.Matches, log *slog.Logger) *Intake {
	return &Intake{history: h, counts: counts, log: log, warnings: rate.Sometimes{Interval: time.Second}, seen: lru.New(remembered)}
}

// Store stores all of a cluster's records, or none. One that cannot be true is stored as dropped,
// so that it neither holds up the others for ever nor vanishes unseen.
func (in *Intake) Store(ctx context.Context, cluster string, records []*uplinkv1.Record) error {
	now := time.Now()
	for i, r := range records {
		if err := checkRecord(r, cluster, now); err != nil {
			in.warnings.Do(func() { in.log.Warn("a cluster's record was refused", "cluster", cluster, "error", err) })
			records[i] = droppedInPlaceOf(r)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, intakeTimeout)
	defer cancel()
	stored, err := in.history.Store(ctx, cluster, records)
	if errors.Is(err, history.ErrOff) {
		stored, err = in.unseen(cluster, records), nil
	}
	if in.failed.Store(err != nil); err != nil {
		return historyStatus(err)
	}
	Count(in.counts, cluster, stored)
	return nil
}

// Refusing reports whether Store is sure to fail. The state alone does not say so, because a call waits for a database that is being opened.
func (in *Intake) Refusing() bool { return in.failed.Load() && in.history.Status().State != history.Up }

// droppedInPlaceOf gives the same record the same id, so that it counts once however often it is sent.
func droppedInPlaceOf(r *uplinkv1.Record) *uplinkv1.Record {
	encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(r) // it has been decoded
	return &uplinkv1.Record{Kind: &uplinkv1.Record_Dropped{Dropped: &uplinkv1.Dropped{
		Id: fmt.Sprintf("refused-%.12x", sha256.Sum256(encoded)), Count: 1,
	}}}
}

// Count adds what was new in a cluster's records to the metrics.
func Count(counts *metrics.Matches, cluster string, stored history.Stored) {
	for _, m := range stored.Ended {
		counts.Ended(m)
	}
	for _, failure := range stored.Failures {
		counts.Failed(failure)
	}
	if dropped := stored.Dropped + int64(stored.Malformed); dropped > 0 {
		counts.Dropped(cluster, dropped)
	}
}

// unseen returns what a history would have found new.
func (in *Intake) unseen(cluster string, records []*uplinkv1.Record) (stored history.Stored) {
	in.mu.Lock()
	defer in.mu.Unlock()
	growth := func(id string, count int64) int64 {
		known, _ := in.seen.Get(seenKey{cluster, id})
		before, _ := known.(int64)
		in.seen.Add(seenKey{cluster, id}, max(before, count))
		return max(count-before, 0)
	}
	for _, r := range records {
		switch m, failure, dropped := r.GetMatch(), r.GetFailure(), r.GetDropped(); {
		case m.GetState() == hubv1.Match_ENDED && growth(m.GetId(), 1) > 0:
			stored.Ended = append(stored.Ended, m)
		case failure != nil && growth(failure.GetId(), 1) > 0:
			stored.Failures = append(stored.Failures, failure)
		case dropped != nil:
			stored.Dropped += growth(dropped.GetId(), dropped.GetCount())
		}
	}
	return stored
}

// Running returns a page of the matches that the history holds as running in a cluster.
func (in *Intake) Running(ctx context.Context, cluster, after string) (*uplinkv1.ListRunningResponse, error) {
	if after != "" && !match.IsID(after) {
		return nil, status.Error(codes.InvalidArgument, "after: "+notAnID(after))
	}
	ctx, cancel := context.WithTimeout(ctx, intakeTimeout)
	defer cancel()
	switch ids, err := in.history.Running(ctx, cluster, after); {
	case errors.Is(err, history.ErrOff):
		return &uplinkv1.ListRunningResponse{NoHistory: true}, nil
	case err != nil:
		return nil, historyStatus(err)
	default:
		return &uplinkv1.ListRunningResponse{MatchIds: ids}, nil
	}
}
