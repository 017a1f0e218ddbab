package ledger

import (
	"context"
	"time"
)

// overslept is how late a timeout must be noticed for the fault to be this process's.
const overslept = 100 * time.Millisecond

// inTime gives an operation on etcd its time, and gives it again if this process
// was paused meanwhile: that says nothing about etcd, and to take etcd for away
// would let an id that other replicas are answering get a second server.
// A swap is safe to repeat, as it then finds its own record.
func inTime(ctx context.Context, timeout time.Duration, operation func(context.Context) error) error {
	once := func() error {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		return operation(ctx)
	}
	started := time.Now()
	err := once()
	if err != nil && time.Since(started) > timeout+overslept {
		return once()
	}
	return err
}
