package sandbox

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/regatta-dev/regatta/internal/cli"
	"github.com/regatta-dev/regatta/internal/sandbox/internal/postgres"
	"github.com/regatta-dev/regatta/internal/sandbox/internal/proc"
)

// The entries of a sandbox's folder. Nothing else in it is ever removed.
const (
	// idFile marks the folder as a sandbox's, holds the id that its processes
	// carry, and is locked for as long as the supervisor lives.
	idFile     = ".regatta-sandbox"
	socketFile = "control.sock"
	kubeconfig = "kubeconfig"
	cliConfig  = "regatta.yaml"
	binDir     = "bin"
	dataDir    = "data"
	logDir     = "logs"
	podLogDir  = "pods" // in logDir
)

// Sandbox is the sandbox in one folder, whether or not it is running.
type Sandbox struct{ dir string }

// At returns the sandbox in dir, or the user's default one if dir is empty.
func At(dir string) (*Sandbox, error) {
	if err := proc.Supported(); err != nil {
		return nil, err
	}
	if dir == "" {
		var err error
		if dir, err = defaultDir(); err != nil {
			return nil, fmt.Errorf("%w: name a folder with --dir", err)
		}
	}
	dir, err := filepath.Abs(dir)
	return &Sandbox{dir: dir}, err
}

func cacheDir() (string, error) {
	dir, err := os.UserCacheDir()
	return filepath.Join(dir, "regatta"), err
}

func defaultDir() (string, error) {
	dir, err := cacheDir()
	return filepath.Join(dir, "sandbox"), err
}

// Dir is the folder that holds all of the sandbox's state.
func (s *Sandbox) Dir() string { return s.dir }

func (s *Sandbox) path(parts ...string) string {
	return filepath.Join(append([]string{s.dir}, parts...)...)
}

func (s *Sandbox) logFile(component string) string { return s.path(logDir, component+".log") }

// CommandLine is what a user types to run a sandbox command on this sandbox.
func (s *Sandbox) CommandLine(command string) string {
	line := programWord() + " sandbox " + command
	if dir, err := defaultDir(); err == nil && dir == s.dir {
		return line
	}
	return line + " --dir " + cli.Quote(s.dir)
}

// programWord is how a shell finds regatta, which in a checkout is not on PATH.
func programWord() string {
	_, missing := exec.LookPath("regatta")
	if self, err := os.Executable(); missing != nil && err == nil {
		dir, name := filepath.Split(self)
		return cli.Quote(dir) + cli.Quote(name)
	}
	return "regatta"
}

// adopt makes the folder a sandbox's, unless it holds someone's other files.
func (s *Sandbox) adopt() error {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return fmt.Errorf("%w: name another folder with --dir", err)
	}
	entries, err := os.ReadDir(s.dir)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == idFile }) {
		return nil
	}
	if len(entries) > 0 {
		return fmt.Errorf("%s is not a sandbox's folder and holds other files, such as %q: name a new or empty folder with --dir",
			s.dir, entries[0].Name())
	}
	file, err := os.OpenFile(s.path(idFile), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return fmt.Errorf("%w: name another folder with --dir", err)
	}
	return errors.Join(file.Close(), os.Chmod(s.dir, 0o700))
}

// lock fails with proc.ErrLocked while a supervisor lives, and with
// fs.ErrNotExist if the folder is not a sandbox's.
func (s *Sandbox) lock() (*os.File, error) {
	file, err := os.OpenFile(s.path(idFile), os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	if err := proc.TryLock(file); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// mark is the variable that the last run's processes carry.
func (s *Sandbox) mark() (string, error) {
	id, err := os.ReadFile(s.path(idFile))
	// With the folder in it, a copy of the folder has no claim on the original's processes.
	dir, resolveErr := filepath.EvalSymlinks(s.dir)
	return proc.Mark(string(id) + ":" + dir), errors.Join(err, resolveErr)
}

// renew gives the next run an id of its own and empty folders.
func (s *Sandbox) renew() error {
	errs := []error{
		s.removeState(), os.RemoveAll(s.path(binDir)), os.RemoveAll(s.path(logDir)),
		os.WriteFile(s.path(idFile), []byte(rand.Text()), 0o600),
	}
	for _, dir := range []string{binDir, dataDir, logDir} {
		errs = append(errs, os.Mkdir(s.path(dir), 0o700))
	}
	return errors.Join(errs...)
}

// removeState leaves the logs, which explain a run after it is over, and the
// links to programs, whose paths a shell that evaluated "env" remembers.
func (s *Sandbox) removeState() error {
	errs := []error{postgres.Remove(s.historyDir())}
	for _, entry := range []string{socketFile, kubeconfig, cliConfig, dataDir} {
		errs = append(errs, os.RemoveAll(s.path(entry)))
	}
	return errors.Join(errs...)
}

// withSocket calls use with a path of the control socket. A socket's path is
// limited to 107 bytes, so this one goes through an open descriptor of the folder.
func (s *Sandbox) withSocket(use func(path string) error) error {
	dir, err := os.Open(s.dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), socketFile))
}
