package hub_test

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/regatta-dev/regatta/hub"
	"github.com/regatta-dev/regatta/hub/internal/store"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

// inOwnProcess runs a test again in a child, and reports whether this is that child.
func inOwnProcess(t *testing.T, attributes *syscall.SysProcAttr) bool {
	const variable = "REGATTA_TEST_CHILD"
	if os.Getenv(variable) != "" {
		return true
	}
	t.Parallel()
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.timeout=3m", "-test.run=^"+t.Name()+"$")
	child.Env, child.SysProcAttr = append(os.Environ(), variable+"=1"), attributes
	output, err := child.CombinedOutput()
	var exit *exec.ExitError
	switch {
	case errors.As(err, &exit):
		t.Errorf("%v:\n%s", err, output)
	case err != nil, strings.Contains(string(output), "--- SKIP"):
		t.Skipf("this machine does not allow it: %v\n%s", err, output)
	}
	return false
}

// logs returns a spy, and what reports whether it has seen a text.
func logs(text string) (spy func(key, value string), seen func() bool) {
	var found atomic.Bool
	return func(_, value string) {
		if strings.Contains(value, text) {
			found.Store(true)
		}
	}, found.Load
}

func TestALoneHubGoesOnAndRestartsOnAFullDisk(t *testing.T) {
	if !inOwnProcess(t, &syscall.SysProcAttr{ // in which it may mount, without being root
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}, GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}) {
		return
	}
	cfg := testConfig(t)
	if err := syscall.Mount("tmpfs", cfg.DataDir, "tmpfs", 0, "size=180m"); err != nil {
		t.Skip(err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(cfg.DataDir, syscall.MNT_DETACH) })
	filler := must(os.Create(filepath.Join(cfg.DataDir, "filler")))
	defer filler.Close()
	fill := func() {
		for block := make([]byte, 1<<20); ; {
			if _, err := filler.Write(block); err != nil {
				return
			}
		}
	}
	spy, named := logs("disk is full")
	h := runHubSpied(t, cfg, spy)
	eu := h.join("eu", fleets{"arena": 5})
	token, before := h.newToken("matchmaker", "view", "*"), h.insist("before")

	fill()
	h.insist("during")
	eventually(t, "the log to name the cause", named)
	h.stop()
	fill() // what etcd gave back as it stopped
	h = runHub(t, cfg)
	eu.connect(h)
	if h.insist("restarted"); !h.knows(token) || h.insist("before") != before {
		t.Errorf("the hub has forgotten a token, or an id: eu holds %v", eu.live())
	}

	if err := filler.Truncate(0); err != nil {
		t.Fatal(err)
	}
	h.awaitMetric("regatta_request_ids_durable 1")
	h.newToken("after", "view", "*")
}

func limitFileSize(t *testing.T, bytes uint64) (lift func()) {
	var was syscall.Rlimit
	if err := errors.Join(syscall.Getrlimit(syscall.RLIMIT_FSIZE, &was), syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: bytes, Max: was.Max})); err != nil {
		t.Fatal(err)
	}
	return func() { _ = syscall.Setrlimit(syscall.RLIMIT_FSIZE, &was) } // it was allowed before
}

// No look at the free space can foresee this failure.
func TestALoneHubGoesOnFromMemoryWhenEtcdCannotWrite(t *testing.T) {
	if !inOwnProcess(t, nil) {
		return
	}
	spy, named := logs("file too large")
	h := runHubSpied(t, testConfig(t, func(cfg *hub.Config) { cfg.EtcdTimeout = hub.DefaultConfig().EtcdTimeout }), spy)
	h.join("eu", fleets{"arena": 5})
	matchmaker := hubv1.NewAllocatorClient(h.dial(h.newToken("matchmaker", "allocate", namespace)))

	limitFileSize(t, 1)
	during := h.insist("during")
	eventually(t, "the log to name the cause", named)
	if again := must(matchmaker.Allocate(t.Context(), withID(arena(), "during"))); again.GetGameServerName() != during || h.status().GetEtcd() != "Away" {
		t.Errorf("a repeat got %s, want %s; the status is %v", again.GetGameServerName(), during, h.status())
	}
}

func TestAFailedEmbeddedEtcdAsksForARestartOnceItCanWrite(t *testing.T) {
	if !inOwnProcess(t, nil) {
		return
	}
	etcd := must(store.Open(t.Context(), store.Config{Dir: t.TempDir()}, slog.New(slog.DiscardHandler)))
	defer etcd.Close()
	lift := limitFileSize(t, 1)
	eventually(t, "etcd to fail", func() bool { return etcd.Health().State == store.Away })
	select {
	case err := <-etcd.NeedsRestart():
		t.Fatalf("it asks for a restart that could not succeed: %v", err)
	default:
	}
	lift()
	if err := <-etcd.NeedsRestart(); !strings.Contains(fmt.Sprint(err), "file too large") {
		t.Errorf("got %v, want the cause", err)
	}
}
