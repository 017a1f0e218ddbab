//go:build node

package sdk_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"testing"

	corev1 "k8s.io/api/core/v1"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
)

// These need Node.js and the packages of testdata/node. "make test-node-sdk" sees to both.

func TestAgonesNodeSDKInLocalMode(t *testing.T) {
	t.Parallel()
	for name, args := range map[string][]string{
		"local": {"--local"},
		"test": {"--test=ready,allocate,reserve,shutdown,health,gameserver,watch,setlabel,setannotation," +
			"getcounter,updatecounter,setcountcounter,setcapacitycounter,getlist,updatelist,addlistvalue,removelistvalue"},
	} {
		t.Run(name, func(t *testing.T) {
			sidecar := startLocal(t, args...)
			host, port, err := net.SplitHostPort(sidecar.address(t))
			must(t, err)
			game := exec.CommandContext(t.Context(), "node", "testdata/node/game.js")
			game.Env = append(os.Environ(), "AGONES_SDK_GRPC_HOST="+host, "AGONES_SDK_GRPC_PORT="+port)
			if output, err := game.CombinedOutput(); err != nil {
				t.Errorf("the game failed: %v\n%s", err, output)
			}
			if code := sidecar.stop(t); code != 0 {
				t.Errorf("the sidecar exited with %d:\n%s", code, sidecar.log)
			}
		})
	}
}

func TestAgonesNodeSDKInACluster(t *testing.T) {
	t.Parallel()
	s := launch(t, sandbox.Namespace(t), "arena", func(spec *agonesv1.GameServerSpec) {
		spec.Health = agonesv1.Health{InitialDelaySeconds: 30}
		spec.Counters["rooms"] = agonesv1.CounterStatus{Count: 1, Capacity: 10}
		spec.Lists["players"] = agonesv1.ListStatus{Capacity: 100, Values: []string{"test0", "test1", "test2"}}
		spec.Template.Spec.Containers = []corev1.Container{{Name: "game", Image: "node-game", Env: []corev1.EnvVar{{Name: "AWAIT_MATCH", Value: "true"}}}}
	})
	s.awaitLog("game", "waiting for a match", 1)
	gs := s.await(inState(agonesv1.StateReady))
	if got, want := fmt.Sprint(gs.Status.Counters, gs.Status.Lists), "map[rooms:{7 20}] map[players:{5 [test0 test2 newcomer]}]"; got != want {
		t.Errorf("stored %s, want %s", got, want)
	}
	if got := gs.Annotations["agones.dev/sdk-uid"]; got != string(gs.UID) {
		t.Errorf("the game read the UID %q, want %q", got, gs.UID)
	}
	must(t, labelled("created", fmt.Sprint(gs.CreationTimestamp.Unix()))(gs))

	allocate(t, s.Namespace, "metadata: {labels: {map: harbour}}")
	s.awaitLog("game", "played on harbour", 1)
	s.awaitGone()
}
