// Package postgres sets up a private PostgreSQL, for the sandbox and for tests.
package postgres

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/regatta-dev/regatta/internal/sandbox/internal/proc"
	"github.com/regatta-dev/regatta/internal/sandbox/internal/programs"
)

const (
	user = "regatta"
	// PostgreSQL refuses root, and the user that it then runs as cannot enter root's folders.
	// So for root, the programs are fetched into rootsCache, and the data is in a temporary folder.
	rootsCache      = "/var/cache/regatta"
	temporaryPrefix = "regatta-postgres-"
)

// Find returns the folder of PostgreSQL's programs, which it fetches if need be.
func Find(ctx context.Context, cacheDir string, progress io.Writer) (string, error) {
	if os.Geteuid() == 0 {
		cacheDir = rootsCache
	}
	return programs.Finder{CacheDir: cacheDir, Progress: progress}.Postgres(ctx)
}

// Server is a database's folder, and how to serve it.
type Server struct {
	programs, dir string
	// The address is on loopback, which other users share. So there is a password.
	address, password string
}

// New makes an empty folder at dir, or a link to one. Remove removes either.
func New(programs, dir, address string) (*Server, error) {
	s := &Server{programs: programs, dir: dir, address: address, password: rand.Text()}
	if os.Geteuid() != 0 {
		return s, os.Mkdir(dir, 0o700)
	}
	var err error
	if s.dir, err = os.MkdirTemp("", temporaryPrefix); err != nil {
		return nil, err
	}
	return s, os.Symlink(s.dir, dir)
}

// Remove removes what New made at dir, if there is anything.
func Remove(dir string) error {
	if target, err := os.Readlink(dir); err == nil && strings.HasPrefix(filepath.Base(target), temporaryPrefix) {
		if err := os.RemoveAll(target); err != nil {
			return err
		}
	}
	return os.RemoveAll(dir)
}

// Close removes the data, even if the link to it is gone.
func (s *Server) Close() error { return os.RemoveAll(s.dir) }

func (s *Server) dataDir() string { return filepath.Join(s.dir, "data") }

// Create makes the database.
func (s *Server) Create(ctx context.Context) error {
	passwordFile := filepath.Join(s.dir, "password")
	if err := os.WriteFile(passwordFile, []byte(s.password), 0o600); err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, filepath.Join(s.programs, "initdb"), "--pgdata="+s.dataDir(), "--username="+user, "--pwfile="+passwordFile,
		"--auth=scram-sha-256", "--encoding=UTF8", "--no-locale", "--no-sync")
	if err := proc.LeaveRoot(cmd, passwordFile, s.dir); err != nil {
		return err
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("make a PostgreSQL database: %w: %s", err, strings.TrimSpace(string(output)))
	}
	return nil
}

// Command returns the server's command line, for Start.
func (s *Server) Command() []string {
	host, port, _ := net.SplitHostPort(s.address)
	return []string{
		filepath.Join(s.programs, "postgres"), "-D", s.dataDir(), "-h", host, "-p", port, "-k", "",
		"-c", "dynamic_shared_memory_type=mmap", // a killed server would leave the usual kind behind in /dev/shm
	}
}

// Start runs a server's command, as proc.Start would run any other.
func Start(cmd *exec.Cmd, logFile string) (*proc.Group, error) {
	if err := proc.LeaveRoot(cmd); err != nil {
		return nil, err
	}
	return proc.StartForking(cmd, logFile)
}

// URL names a database of the server, as it is reached at an address.
func (s *Server) URL(address, database string) string {
	u := url.URL{Scheme: "postgres", User: url.UserPassword(user, s.password), Host: address, Path: database, RawQuery: "sslmode=disable"}
	return u.String()
}

// Exec runs a statement on a connection of its own.
func (s *Server) Exec(ctx context.Context, statement string) error {
	conn, err := pgconn.Connect(ctx, s.URL(s.address, "postgres"))
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, statement).ReadAll()
	return err
}

// Check passes once the server answers.
func (s *Server) Check(ctx context.Context) error { return s.Exec(ctx, "SELECT 1") }
