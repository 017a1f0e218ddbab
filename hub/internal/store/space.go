package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/storage"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/regatta-dev/regatta/hub/internal/volume"
	"github.com/regatta-dev/regatta/internal/wait"
)

const (
	tendInterval = 2 * time.Second
	// reclaimTimeout bounds a compaction and the defragmentation after it.
	reclaimTimeout = time.Minute
	// resumePercent is how much of its quota a full etcd's data must be under before it takes writes again.
	resumePercent = 90
)

// admit intercepts the embedded etcd's calls. etcd does not survive a write that
// its disk refuses, so on a full disk it is made to act as it does at its quota.
func (e *embedded) admit(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	if e.alive.Err() != nil {
		return nil, status.Errorf(codes.Unavailable, "the embedded etcd has failed: %v", context.Cause(e.alive))
	}
	switch request.(type) {
	case *etcdserverpb.PutRequest, *etcdserverpb.TxnRequest, *etcdserverpb.LeaseGrantRequest:
		if new(storage.BackendQuota).Cost(request) > 0 && e.disk.isFull() {
			return nil, rpctypes.ErrGRPCNoSpace
		}
	}
	return handler(ctx, request)
}

// tend does for the embedded etcd what an operator does for an external one, until ctx ends.
func (e *embedded) tend(ctx context.Context, client *clientv3.Client, h *health) {
	for failing := false; e.alive.Err() == nil; {
		err := e.unlessFailed(func() error {
			e.disk.reserve(e.etcd.Server.Backend().Size())
			return e.reclaim(ctx, client, h)
		})
		if err != nil && !failing && ctx.Err() == nil && e.alive.Err() == nil {
			e.log.Warn("the embedded etcd stays full", "error", err)
		}
		failing = err != nil
		if !wait.Sleep(ctx, tendInterval) {
			return
		}
	}
	for !e.disk.hasSpaceToStart() {
		if !wait.Sleep(ctx, tendInterval) {
			return
		}
	}
	e.needsRestart <- fmt.Errorf("the embedded etcd has failed, and the hub must be started again: %w", context.Cause(e.alive))
}

// reclaim lifts etcd's alarm for lack of space, once it has given back what its data no longer needs.
func (e *embedded) reclaim(ctx context.Context, client *clientv3.Client, h *health) error {
	alarms := e.etcd.Server.Alarms()
	if !slices.ContainsFunc(alarms, func(a *etcdserverpb.AlarmMember) bool { return a.GetAlarm() == etcdserverpb.AlarmType_NOSPACE }) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, reclaimTimeout)
	defer cancel()
	now, err := client.Status(ctx, "")
	if err != nil {
		return fmt.Errorf("read its size: %w", err)
	}
	_, err = client.Compact(ctx, now.Header.Revision, clientv3.WithCompactPhysical())
	if err != nil && !errors.Is(err, rpctypes.ErrCompacted) {
		return fmt.Errorf("compact it: %w", err)
	}
	// The database counts a page as free only some commits after its last use.
	e.etcd.Server.Backend().ForceCommit()
	switch used := e.etcd.Server.Backend().SizeInUse(); {
	case used > now.DbSizeQuota*resumePercent/100:
		return fmt.Errorf("its data takes %d bytes of a quota of %d: wait for request ids to expire, or raise --etcd-quota-bytes",
			used, now.DbSizeQuota)
	case !e.disk.hasFree(used + minFreeBytes):
		return fmt.Errorf("its disk has no space for a defragmented copy of %d bytes", used)
	}
	h.setExcused(true) // it answers nothing meanwhile
	defer h.setExcused(false)
	if _, err := client.Defragment(ctx, ""); err != nil {
		return fmt.Errorf("defragment it: %w", err)
	}
	alarm := &clientv3.AlarmMember{MemberID: now.Header.MemberId, Alarm: etcdserverpb.AlarmType_NOSPACE}
	if _, err := client.AlarmDisarm(ctx, alarm); err != nil {
		return fmt.Errorf("lift its alarm: %w", err)
	}
	return nil
}

const (
	// minFreeBytes is left for the writes that etcd has already accepted, and for its own.
	minFreeBytes = 8 << 20
	// growthBytes is set aside beyond the end of the database.
	growthBytes = 4 << 20
	// ballastBytes is set aside for a start on a full disk.
	ballastBytes = 4 << 20
	// startBytes is a file of etcd's log, with some to spare.
	startBytes  = 80 << 20
	ballastFile = "ballast"
)

// SpaceNeeded returns how much of its disk the embedded etcd in dir may need at short notice:
// a defragmented copy of its database, and a few more files of its log.
func SpaceNeeded(dir string) int64 {
	needed := int64(3 * startBytes)
	if database, err := os.Stat(datadir.ToBackendFileName(dir)); err == nil {
		needed += database.Size()
	}
	return needed
}

// disk is the file system that holds the embedded etcd.
type disk struct {
	dir  string
	log  *slog.Logger
	full atomic.Bool // when it was last looked at
}

// hasFree also holds for a file system that does not report its free space.
func (d *disk) hasFree(bytes int64) bool {
	free, err := volume.Free(d.dir)
	return err != nil || free >= uint64(max(bytes, 0))
}

func (d *disk) isFull() bool {
	full := !d.hasFree(minFreeBytes)
	if wasFull := d.full.Swap(full); full && !wasFull {
		d.log.Error("the embedded etcd's disk is full: no space left on device", "dir", d.dir)
	}
	return full
}

func (d *disk) releaseBallast() { _ = os.Remove(filepath.Join(d.dir, ballastFile)) } // there may be none

// reserve sets aside the ballast, and the next pages of a database that has the
// given size. Its file is sparse, so even a commit of deletes can need the disk.
// What fails is tried again at the next call.
func (d *disk) reserve(databaseBytes int64) {
	if !d.hasFree(ballastBytes + growthBytes + minFreeBytes) {
		return
	}
	_ = allocate(datadir.ToBackendFileName(d.dir), databaseBytes+growthBytes)
	_ = allocate(filepath.Join(d.dir, ballastFile), ballastBytes)
}

// hasSpaceToStart makes a real file, since free space tells nothing of quotas and limits.
func (d *disk) hasSpaceToStart() bool {
	path := filepath.Join(d.dir, "trial")
	defer os.Remove(path)
	return d.hasFree(startBytes) && allocate(path, startBytes) == nil && os.Truncate(path, startBytes) == nil
}

// allocate gives a file disk blocks, and leaves its length and contents alone.
func allocate(path string, bytes int64) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(fileutil.Preallocate(file, bytes, false), file.Close())
}
