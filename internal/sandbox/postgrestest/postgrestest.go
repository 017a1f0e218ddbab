// Package postgrestest gives tests a real PostgreSQL, as the sandbox runs it.
package postgrestest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/regatta-dev/regatta/internal/sandbox/internal/logs"
	"github.com/regatta-dev/regatta/internal/sandbox/internal/ports"
	"github.com/regatta-dev/regatta/internal/sandbox/internal/postgres"
	"github.com/regatta-dev/regatta/internal/sandbox/internal/proc"
	"github.com/regatta-dev/regatta/internal/wait"
)

const (
	startTimeout = 2 * time.Minute
	stopTimeout  = time.Minute
)

// shared is the server behind URL. It runs while it has users.
var shared struct {
	sync.Mutex

	server           *Server
	users, databases int
}

// URL returns a new, empty database. Tests that overlap share its server.
func URL(t testing.TB) string {
	t.Helper()
	t.Cleanup(Hold())
	shared.Lock()
	defer shared.Unlock()
	if shared.server == nil {
		shared.server = open(t)
	}
	shared.databases++
	name := fmt.Sprint("test", shared.databases)
	if err := shared.server.server.Exec(t.Context(), "CREATE DATABASE "+name); err != nil {
		t.Fatal(err)
	}
	return shared.server.server.URL(shared.server.port.Address(), name)
}

// Hold keeps the server behind URL running until release is called. It is for a TestMain, and starts nothing.
func Hold() (release func()) {
	shared.Lock()
	defer shared.Unlock()
	shared.users++
	return func() {
		shared.Lock()
		defer shared.Unlock()
		if shared.users--; shared.users == 0 && shared.server != nil {
			shared.server.close()
			shared.server = nil
		}
	}
}

// Server is a PostgreSQL that one test may break.
type Server struct {
	dir    string
	port   ports.Claim
	server *postgres.Server
	group  *proc.Group
}

// New starts a server that ends with the test.
func New(t testing.TB) *Server {
	t.Helper()
	s := open(t)
	t.Cleanup(s.close)
	return s
}

func open(t testing.TB) *Server {
	t.Helper()
	if err := proc.Supported(); err != nil {
		t.Skip(err)
	}
	s := &Server{}
	if err := s.create(t.Context()); err != nil {
		s.close()
		t.Fatal(err)
	}
	return s
}

func (s *Server) create(ctx context.Context) error {
	cache, err := os.UserCacheDir()
	if err != nil {
		return err
	}
	programs, err := postgres.Find(ctx, filepath.Join(cache, "regatta"), os.Stderr)
	if err != nil {
		return err
	}
	if s.port, err = ports.One(ctx); err != nil {
		return err
	}
	if s.dir, err = os.MkdirTemp("", "regatta-test-"); err != nil {
		return err
	}
	if s.server, err = postgres.New(programs, filepath.Join(s.dir, "postgres"), s.port.Address()); err != nil {
		return err
	}
	if err := s.server.Create(ctx); err != nil {
		return err
	}
	return s.Start(ctx)
}

// URL names the server's one database.
func (s *Server) URL() string { return s.server.URL(s.port.Address(), "postgres") }

// Start runs a killed server again, and waits until it answers.
func (s *Server) Start(ctx context.Context) (err error) {
	command, logFile := s.server.Command(), filepath.Join(s.dir, "log")
	if s.group, err = postgres.Start(exec.CommandContext(context.WithoutCancel(ctx), command[0], command[1:]...), logFile); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for s.server.Check(ctx) != nil {
		if s.group.Life().Err() != nil || !wait.Sleep(ctx, 20*time.Millisecond) {
			return errors.New("PostgreSQL did not start. Its log ends:\n" + logs.Last(logFile, 5))
		}
	}
	return nil
}

// Kill ends all of the server's processes at once.
func (s *Server) Kill() {
	s.group.Kill()
	s.group.Wait()
}

// Freeze stops them where they are, or lets them go on.
func (s *Server) Freeze(frozen bool) { s.group.Freeze(frozen) }

func (s *Server) close() {
	if s.group != nil {
		s.group.Freeze(false)
		s.group.Terminate()
		defer time.AfterFunc(stopTimeout, s.group.Kill).Stop()
		s.group.Wait()
	}
	if s.server != nil {
		s.server.Close()
	}
	if s.port.Closer != nil {
		s.port.Close()
	}
	os.RemoveAll(s.dir)
}
