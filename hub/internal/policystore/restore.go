package policystore

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	// RestoringKey exists while a backup is being restored in several transactions.
	RestoringKey = "restoring"
	// EmptiedKey holds Snapshot.Emptied.
	EmptiedKey = "emptied"
)

// ErrRestoring refuses what must not be done to half a restore.
var ErrRestoring = status.Error(codes.FailedPrecondition, "a backup is being restored: wait for it, or if it was interrupted, run 'regatta restore' again")

// MarkRestored has the placer check each assignment against its cluster before it acts on it.
func (p *Placement) MarkRestored() {
	for _, a := range p.Clusters {
		a.Restored = true
	}
}

// Await returns once the snapshot shows a write that was made at revision.
func (s *Store) Await(ctx context.Context, revision int64) error {
	_, err := s.await(ctx, revision)
	return err
}
