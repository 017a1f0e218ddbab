package gameserverset

import (
	"errors"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
)

const (
	// parallelWrites is how many writes one set has in flight.
	parallelWrites = 16
	// minBatch is how many writes a set makes before it looks around again.
	minBatch = 64
)

// errOvertaken ends a batch whose reason has gone. It is no failure.
var errOvertaken = errors.New("the set has changed")

// inParallel calls write for 0 to n-1, and starts no more once one has failed.
// It cancels none, because the outcome of a cancelled write is unknown.
func inParallel(n int, write func(i int) error) error {
	var group errgroup.Group
	var failed atomic.Bool
	group.SetLimit(parallelWrites)
	for i := 0; i < n && !failed.Load(); i++ {
		group.Go(func() error {
			err := write(i)
			if err != nil {
				failed.Store(true)
			}
			return err
		})
	}
	if err := group.Wait(); !errors.Is(err, errOvertaken) {
		return err
	}
	return nil
}

// writeEach makes a guarded write to a batch from the front of chosen. A server
// that has changed or gone is passed over: its event brings the set back.
//
// Choosing took a look at all of the set's servers, so the batch grows with their
// number, and the cost of choosing stays the same for each server written.
func writeEach(chosen []*agonesv1.GameServer, among int, write func(*agonesv1.GameServer) error) error {
	const batchesPerSet = 16
	return inParallel(min(len(chosen), max(minBatch, among/batchesPerSet)), func(i int) error {
		if err := write(chosen[i]); !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			return err
		}
		return nil
	})
}
