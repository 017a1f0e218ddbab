package store

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"sync/atomic"

	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	"go.etcd.io/etcd/server/v3/storage/datadir"
)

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

// disk is the file system that holds the embedded etcd.
type disk struct {
	dir  string
	log  *slog.Logger
	full atomic.Bool // when it was last looked at
}

// hasFree gives a file system that does not say the benefit of the doubt.
func (d *disk) hasFree(bytes int64) bool {
	free, err := freeBytes(d.dir)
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

// hasRoomToStart makes a real file, since free space tells nothing of quotas and limits.
func (d *disk) hasRoomToStart() bool {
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
