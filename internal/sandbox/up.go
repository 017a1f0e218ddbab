package sandbox

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/regatta-dev/regatta/internal/sandbox/internal/logs"
	"github.com/regatta-dev/regatta/internal/sandbox/internal/postgres"
	"github.com/regatta-dev/regatta/internal/sandbox/internal/proc"
	"github.com/regatta-dev/regatta/internal/sandbox/internal/process"
	"github.com/regatta-dev/regatta/internal/sandbox/internal/programs"
	"github.com/regatta-dev/regatta/internal/wait"
)

const (
	supervisorName = "supervisor"
	// The descriptors that the supervisor inherits.
	lockFD, progressFD = 3, 4

	pollPeriod = 100 * time.Millisecond
	politeStop = 10 * time.Second
	forcedStop = 30 * time.Second
)

// plan is what Up hands the supervisor: a checked Config, with every program found.
type plan struct {
	Config
	Regatta    string
	Kubernetes programs.Kubernetes
	Postgres   string // the folder of its programs, if it is needed
	Commands   process.Images
}

// step is one line of the supervisor's report to Up.
type step struct {
	Message string
	Failed  bool
	Ready   bool
}

// Up starts the sandbox afresh, and returns once all of it is ready. It must be
// called by the regatta program, which it runs again for the sandbox's parts.
func (s *Sandbox) Up(ctx context.Context, config Config, progress io.Writer) error {
	p, err := newPlan(config)
	if err != nil {
		return err
	}
	if err := s.adopt(); err != nil {
		return err
	}
	lock, err := s.lock()
	if errors.Is(err, proc.ErrLocked) {
		return fmt.Errorf("a sandbox is already running in %s\n  to use it:      eval \"$(%s)\"\n  to stop it:     %s\n  to run another: name a different folder with --dir",
			s.dir, s.CommandLine("env"), s.CommandLine("down"))
	} else if err != nil {
		return err
	}
	defer lock.Close()
	cache, err := cacheDir()
	if err != nil {
		return err
	}
	if p.Kubernetes, err = (programs.Finder{CacheDir: cache, Releases: programs.OfficialReleases, Progress: progress}).Find(ctx); err != nil {
		return err
	}
	if config.runsPostgres() {
		if p.Postgres, err = postgres.Find(ctx, cache, progress); err != nil {
			return fmt.Errorf("%w; or do without it, with --history %s", err, EmbeddedHistory)
		}
	}
	if err := errors.Join(s.sweep(ctx), s.renew()); err != nil {
		return fmt.Errorf("clear the last run: %w", err)
	}
	if err := s.launch(ctx, p, lock, progress); err != nil {
		return errors.Join(err, s.sweep(context.WithoutCancel(ctx)), s.removeState())
	}
	return nil
}

func newPlan(config Config) (*plan, error) {
	if err := config.validate(); err != nil {
		return nil, err
	}
	images, err := parseImages(config.Images)
	if err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("find this program: %w", err)
	}
	for _, name := range []string{"regatta-sidecar", "regatta-example-game"} {
		if _, ok := images[name]; ok {
			continue
		}
		if path, err := programs.Beside(self, name); err == nil {
			images[name] = []string{path}
		} else if config.Nodes == ProcessNodes {
			return nil, fmt.Errorf("%s is neither beside %s nor on PATH: get all three programs with 'make build' or "+
				"'go install github.com/regatta-dev/regatta/cmd/...@latest', or use --nodes simulated", name, self)
		}
	}
	return &plan{Config: config, Regatta: self, Commands: images}, nil
}

// launch starts the supervisor, which shares the lock from then on, and relays its report.
func (s *Sandbox) launch(ctx context.Context, p *plan, lock *os.File, progress io.Writer) error {
	mark, err := s.mark()
	if err != nil {
		return err
	}
	input, err := json.Marshal(p)
	if err != nil {
		return err
	}
	log, err := os.OpenFile(s.logFile(supervisorName), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	report, reporter, err := os.Pipe()
	if err != nil {
		return err
	}
	defer report.Close()
	defer context.AfterFunc(ctx, func() { report.Close() })()

	cmd := exec.CommandContext(context.WithoutCancel(ctx), p.Regatta, "sandbox", "supervise", "--dir", s.dir)
	// The servers take flags from REGATTA_ variables, and the user's are meant for the CLI.
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "REGATTA_") }), mark)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(input), log, log
	cmd.ExtraFiles = []*os.File{lock, reporter}
	proc.Detach(cmd)
	if err := errors.Join(cmd.Start(), reporter.Close()); err != nil {
		return fmt.Errorf("start the supervisor: %w", err)
	}
	if err := s.relay(ctx, report, progress); err != nil {
		_ = cmd.Process.Kill() // it may have gone already
		_ = cmd.Wait()
		return err
	}
	return cmd.Process.Release()
}

func (s *Sandbox) relay(ctx context.Context, report io.Reader, progress io.Writer) error {
	began := time.Now()
	for decoder := json.NewDecoder(report); ; {
		var next step
		switch err := decoder.Decode(&next); {
		case ctx.Err() != nil:
			return errors.New("interrupted: the sandbox has been stopped")
		case err != nil:
			return fmt.Errorf("the sandbox's supervisor stopped. Its log ends:\n%s", logs.Last(s.logFile(supervisorName), 10))
		case next.Failed:
			return errors.New(next.Message)
		case next.Ready:
			return nil
		}
		fmt.Fprintf(progress, "%5.1fs  %s\n", time.Since(began).Seconds(), next.Message)
	}
}

// Down ends every process of the sandbox, even if its supervisor has died, and
// removes all its state but the logs. It reports whether it had been running.
func (s *Sandbox) Down(ctx context.Context) (bool, error) {
	if _, err := os.Stat(s.path(idFile)); errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	_, err := os.Stat(s.path(dataDir))
	wasUp := err == nil
	polite, cancel := context.WithTimeout(ctx, politeStop)
	defer cancel()
	_, _ = s.request(polite, "POST /down") // whatever it leaves is swept
	var lock *os.File
	forced, cancel := context.WithTimeout(ctx, forcedStop)
	defer cancel()
	err = poll(forced, func(ctx context.Context) (err error) {
		if err = s.sweep(ctx); err == nil {
			lock, err = s.lock()
		}
		return err
	})
	if err != nil {
		return wasUp, fmt.Errorf("stop the sandbox in %s (is 'regatta sandbox up' still running?): %w", s.dir, err)
	}
	defer lock.Close()
	return wasUp, s.removeState()
}

func (s *Sandbox) sweep(ctx context.Context) error {
	mark, err := s.mark()
	if err != nil {
		return err
	}
	return sweep(ctx, mark)
}

func sweep(ctx context.Context, mark string) error {
	ctx, cancel := context.WithTimeout(ctx, forcedStop)
	defer cancel()
	return proc.Sweep(ctx, mark)
}

// poll calls check until it passes. If ctx ends first, it returns check's last complaint.
func poll(ctx context.Context, check func(context.Context) error) error {
	const timeout = time.Minute
	var complaint error
	for {
		attempt, cancel := context.WithTimeout(ctx, timeout)
		err := check(attempt)
		cancel()
		if err == nil {
			return nil
		}
		if complaint == nil || ctx.Err() == nil {
			complaint = err
		}
		if !wait.Sleep(ctx, pollPeriod) {
			return complaint
		}
	}
}
