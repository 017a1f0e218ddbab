package replicas_test

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

// Its hubs have the default --etcd-timeout, which the suite's do not.
func TestIDsOutliveEachEtcdMemberAndTokensTheLossOfAll(t *testing.T) {
	box := rig.Start(t, rig.Options{Hubs: 2, EtcdMembers: 3})
	ns := box.Namespace(t)
	box.Cluster("eu").Apply(t, ns, fmt.Sprintf("{apiVersion: agones.dev/v1, kind: Fleet, metadata: {name: arena}, spec: {replicas: 20, %s}}", template))
	token, err := hubv1.NewTokensClient(box.DialHub(t, "hub-1", box.AdminToken(t))).
		CreateToken(t.Context(), &hubv1.CreateTokenRequest{Name: "matchmaker", Role: "allocate", Namespaces: []string{ns}})
	if err != nil {
		t.Fatal(err)
	}
	allocate := func(hub, id string) (server string) {
		allocator := hubv1.NewAllocatorClient(box.DialHub(t, hub, token.GetSecret()))
		rig.Eventually(t, func() error {
			reply, err := allocator.Allocate(t.Context(), &hubv1.AllocateRequest{Namespace: ns, Fleet: "arena", RequestId: id})
			if status.Code(err) == codes.Unauthenticated {
				t.Fatalf("%s has forgotten the token: %v", hub, err)
			}
			server = reply.GetGameServerName()
			return err
		})
		return server
	}

	first := allocate("hub-1", "first")
	for _, member := range []string{"etcd-1", "etcd-2", "etcd-3"} { // so the leader too, and the one that a hub talks to
		box.Pause(t, member)
		during := allocate("hub-1", member)
		if again, repeat := allocate("hub-2", "first"), allocate("hub-2", member); again != first || repeat != during {
			t.Errorf("with %s paused, repeats got %s and %s, want %s and %s", member, again, repeat, first, during)
		}
		box.Resume(t, member)
	}

	box.WipeEtcd(t)
	box.Start(t, "etcd")
	rig.Eventually(t, func() error {
		if _, err := box.TryCLI(t, "status"); !strings.Contains(fmt.Sprint(err), "came back empty") {
			return fmt.Errorf("the status does not report the loss: %w", err)
		}
		return nil
	})
	allocate("hub-1", "later")
	allocate("hub-2", "later")
}
