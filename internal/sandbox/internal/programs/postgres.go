package programs

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// Postgres returns the folder of PostgreSQL's programs. It looks on PATH, where distributions keep them,
// and in the cache. Else it fetches them from conda-forge into the cache.
func (f Finder) Postgres(ctx context.Context) (string, error) {
	if dir, ok := installedPostgres(); ok {
		return dir, nil
	}
	prefix := filepath.Join(f.CacheDir, "postgresql")
	if err := f.fetchPostgres(ctx, prefix); err != nil {
		return "", fmt.Errorf("PostgreSQL is missing, and fetching it failed: %w\n"+
			"Install it, as with 'apt-get install postgresql', or install micromamba, and try again", err)
	}
	return filepath.Join(prefix, "bin"), nil
}

func installedPostgres() (string, bool) {
	var candidates []string
	for _, pattern := range []string{"/usr/pgsql-*/bin/initdb", "/usr/lib/postgresql/*/bin/initdb"} {
		found, _ := filepath.Glob(pattern) // the patterns are sound
		candidates = append(candidates, found...)
	}
	if onPath, err := exec.LookPath("initdb"); err == nil {
		candidates = append(candidates, onPath)
	}
	for _, initdb := range slices.Backward(candidates) {
		initdb, err := filepath.EvalSymlinks(initdb)
		if err != nil {
			continue
		}
		if _, err := exec.LookPath(filepath.Join(filepath.Dir(initdb), "postgres")); err == nil {
			return filepath.Dir(initdb), true
		}
	}
	return "", false
}

// fetchPostgres marks the environment once it is whole, since a conda environment cannot be renamed.
func (f Finder) fetchPostgres(ctx context.Context, prefix string) error {
	lock, err := f.lock(ctx, "PostgreSQL")
	if err != nil {
		return err
	}
	defer lock.Close()
	whole := filepath.Join(prefix, ".whole")
	if _, err := os.Stat(whole); err == nil {
		return nil
	}
	installer, err := findConda()
	if err = errors.Join(err, os.RemoveAll(prefix)); err != nil {
		return err
	}
	if err := f.create(ctx, installer, prefix, "PostgreSQL", "postgresql"); err != nil {
		return err
	}
	return os.WriteFile(whole, nil, 0o644)
}
