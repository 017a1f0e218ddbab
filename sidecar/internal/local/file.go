package local

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/regatta-dev/regatta/internal/wait"
	sdkpb "github.com/regatta-dev/regatta/proto/agones/sdk"
)

const (
	maxFileBytes = 2 << 20
	// Polling sees what change notifications miss: saves by rename, swapped
	// links, and folders that are mounted into a container.
	pollInterval = 200 * time.Millisecond
)

// File is a GameServer manifest on disk.
type File struct {
	Path string
	read os.FileInfo // of the version that was read last, valid or not
}

// Load reads the file.
func (f *File) Load() (*sdkpb.GameServer, error) {
	file, err := os.Open(f.Path)
	if err != nil {
		return nil, fmt.Errorf("load the GameServer: %w", err)
	}
	defer file.Close()
	if f.read, err = file.Stat(); err != nil {
		return nil, fmt.Errorf("load the GameServer: %w", err)
	}
	content, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return nil, fmt.Errorf("load the GameServer: %w", err)
	}
	if len(content) > maxFileBytes {
		return nil, fmt.Errorf("load %s: the file is larger than %d bytes", f.Path, maxFileBytes)
	}
	gs, err := parse(content)
	if err != nil {
		return nil, fmt.Errorf("load %s: %w", f.Path, err)
	}
	return gs, nil
}

// Follow loads each later save into the backend, until ctx ends. A save that
// does not load leaves the server as it was.
func (f *File) Follow(ctx context.Context, backend *Backend, log *slog.Logger) {
	for wait.Sleep(ctx, pollInterval) {
		if !f.saved() {
			continue
		}
		gs, err := f.Load()
		if err != nil {
			log.Warn("The file was not reloaded", "error", err)
			continue
		}
		backend.Replace(gs)
		log.Info("Reloaded the file", "path", f.Path)
	}
}

func (f *File) saved() bool {
	now, err := os.Stat(f.Path)
	if err != nil {
		return false // Some editors remove the file for a moment.
	}
	return !os.SameFile(now, f.read) || !now.ModTime().Equal(f.read.ModTime()) || now.Size() != f.read.Size()
}
