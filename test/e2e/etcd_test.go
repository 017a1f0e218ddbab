package e2e

import (
	"context"
	"fmt"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/regatta-dev/regatta/test/internal/rig"
)

func TestEachMemberOfEtcdTakesFaultsOfItsOwn(t *testing.T) {
	t.Parallel()
	box := rig.Start(t, rig.Options{Hubs: 1, EtcdMembers: 3})
	members := []string{"etcd-1", "etcd-2", "etcd-3"}
	put := func(member, value string) {
		t.Helper()
		client := box.DialEtcd(t, member)
		rig.Eventually(t, func() error {
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
			defer cancel()
			_, err := client.Put(ctx, "test", value)
			return err
		})
	}
	// holds reads the member's own copy. It is empty if the key is missing.
	holds := func(member, want string) func() error {
		client := box.DialEtcd(t, member)
		return func() error {
			ctx, cancel := context.WithTimeout(t.Context(), rig.Timeout)
			defer cancel()
			reply, err := client.Get(ctx, "test", clientv3.WithSerializable())
			if err != nil {
				return err
			}
			var got string
			for _, pair := range reply.Kvs {
				got = string(pair.Value)
			}
			if got != want {
				return fmt.Errorf("%s holds %q, want %q", member, got, want)
			}
			return nil
		}
	}
	allHold := func(want string) {
		t.Helper()
		for _, member := range members {
			rig.Eventually(t, holds(member, want))
		}
	}
	refusal := func(args ...string) string {
		_, err := box.TryCLI(t, append([]string{"sandbox"}, args...)...)
		return fmt.Sprint(err)
	}

	t.Log("A cut leader hears nothing from its peers, who go on without it.")
	leader, followers := box.EtcdRoles(t)
	put(leader, "before")
	box.Cut(t, leader)
	put(followers[0], "during")
	rig.Eventually(t, func() error { return has(box.Component(t, leader).Detail, "no leader") })
	must(t, holds(leader, "before")())
	box.Heal(t, leader)
	allHold("during")

	t.Log("Members start one by one, though the first has no majority.")
	box.Kill(t, "etcd")
	box.Start(t, "etcd-1")
	box.Stop(t, "etcd-1")
	box.Start(t, "etcd-1")
	box.Start(t, "etcd-2")
	put("etcd-1", "restarted")

	t.Log("A wiped member copies the data of the others, and says so if it cannot.")
	box.Wipe(t, "etcd-1")
	contains(t, refusal("start", "etcd-1"), "etcd-1 has been wiped", "needs etcd-3")
	box.Start(t, "etcd")
	allHold("restarted")

	t.Log("One survivor is enough.")
	box.Wipe(t, "etcd-1")
	box.Wipe(t, "etcd-2")
	box.Start(t, "etcd-2")
	box.Start(t, "etcd-1")
	allHold("restarted")
	box.Pause(t, "etcd-3")
	put("etcd-1", "rebuilt")
	box.Resume(t, "etcd-3")
	allHold("rebuilt")

	t.Log("Wiped together, they forget.")
	box.WipeEtcd(t)
	box.Start(t, "etcd")
	allHold("")
}
