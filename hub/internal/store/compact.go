package store

import (
	"context"
	"errors"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/regatta-dev/regatta/internal/wait"
)

// compactions is how many compactions there are in the time that history is kept.
const compactions = 5

// compact discards the revisions that are older than history, until ctx ends. By
// default etcd keeps them all, and fills up. Replicas need not agree on whose turn it is.
func (s *Store) compact(ctx context.Context, history time.Duration) {
	var revisions []int64 // one for each interval, oldest first
	for failing := false; wait.Sleep(ctx, history/compactions); {
		now, err := s.List(ctx, formatKey)
		if err != nil {
			continue
		}
		revisions = append(revisions, now.Revision)
		if len(revisions) <= compactions {
			continue
		}
		err = s.compactTo(ctx, revisions[0])
		if err != nil && !failing && ctx.Err() == nil {
			s.log.Warn("etcd's history is not being compacted; it will fill up unless it compacts itself", "error", err)
		}
		revisions = revisions[1:]
		failing = err != nil
	}
}

// compactTo accepts that another has compacted further, or that etcd has gone back in time.
func (s *Store) compactTo(ctx context.Context, revision int64) error {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	_, err := s.Client.Compact(ctx, revision)
	if errors.Is(err, rpctypes.ErrCompacted) || errors.Is(err, rpctypes.ErrFutureRev) {
		return nil
	}
	return err
}
