package placement_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/regatta-dev/regatta/test/internal/rig"
)

// The tests in this file disturb the whole sandbox, so none is parallel.

func TestARestoredHubRollsNothingBack(t *testing.T) {
	const running = "eu: v1 Allocated 1, v2 Ready 2"
	changed, deleted, file := newGame(t), newGame(t), filepath.Join(t.TempDir(), "hub.backup")
	for _, g := range []game{changed, deleted} {
		g.apply("v1", strings.Replace(onlyInEU, "buffer: 2", "buffer: 1", 1))
	}
	rig.Eventually(t, changed.reads("Ready"))
	rig.Eventually(t, deleted.reads("Ready"))
	changed.startMatch("eu")
	sandbox.CLI(t, "backup", file)
	if info, err := os.Stat(file); err != nil || info.Mode() != 0o600 {
		t.Errorf("the backup is %v, %v; want it owner-only", info, err)
	}

	changed.apply("v2", onlyInEU)
	deleted.run(deleted.policy("v1", onlyInEU), "delete")
	rig.Eventually(t, changed.has(running))
	rig.Eventually(t, deleted.isGone)
	rig.Eventually(t, deleted.has(""))
	restoreChangesNothing := func() {
		t.Helper()
		sandbox.CLI(t, "restore", file)
		rig.Eventually(t, changed.reads("Diverged"))
		rig.Eventually(t, deleted.reads("Diverged", "no longer runs"))
		rig.Consistently(t, time.Second, func() error { return errors.Join(changed.has(running)(), deleted.has("")()) })
	}
	restoreChangesNothing()

	sandbox.Kill(t, "hub-1")
	sandbox.WipeEtcd(t)
	sandbox.Start(t, "etcd")
	sandbox.Start(t, "hub-1")
	rig.Eventually(t, changed.reads("Diverged", "no such policy"))
	restoreChangesNothing()

	rig.Eventually(t, func() error {
		_, err := sandbox.TryCLI(t, "allocate", "--fleet", "arena", "-n", changed.ns, "--request-id", "after")
		return err
	})
	rig.Eventually(t, func() error { changed.apply("v2", onlyInEU); return changed.reads("Ready")() })
	rig.Eventually(t, changed.has("eu: v1 Allocated 1, v2 Allocated 1, v2 Ready 2"))
}

// The certificates here last a month, so only the rotation can be what renews them.
func TestClustersFollowARotationOfTheCA(t *testing.T) {
	rig.Eventually(t, func() error { return allConnected(t) })
	keys := filepath.Join(sandbox.Dir, "data", "hub")
	for _, step := range []string{"add", "switch", "retire"} {
		sandbox.CLI(t, "ca", "rotate", step, "--data-dir", keys)
	}
	want, err := os.ReadFile(filepath.Join(keys, "ca.crt"))
	if err != nil {
		t.Fatal(err)
	}
	for _, cluster := range sandbox.Clusters() {
		rig.Eventually(t, func() error {
			var secret corev1.Secret
			err := cluster.Get(t.Context(), client.ObjectKey{Namespace: "regatta-system", Name: "regatta-agent-hub"}, &secret)
			if got := string(secret.Data["ca.crt"]); err == nil && got != string(want) {
				return fmt.Errorf("%s trusts\n%s\nwant\n%s", cluster.Name, got, want)
			}
			return err
		})
	}
}
