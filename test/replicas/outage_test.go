package replicas_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

// awaitProbe waits until the URL answers with the text.
func awaitProbe(t *testing.T, url, want string) {
	t.Helper()
	rig.Eventually(t, func() error {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
		if err != nil {
			return err
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if !strings.HasPrefix(string(body), want) {
			return fmt.Errorf("%s says %q, want %q", url, body, want)
		}
		return err
	})
}

func TestTheAgentOutlastsItsAPIServer(t *testing.T) {
	own := rig.Start(t, rig.Options{AgentArgs: []string{leaseFlag}})
	cluster, ns, probes := own.Cluster("eu"), own.Namespace(t), "http://"+own.Address(t, "agent-eu", "http")
	cluster.Apply(t, ns, "{apiVersion: agones.dev/v1, kind: Fleet, metadata: {name: arena}, spec: {replicas: 0, "+template+"}}")
	size := 0
	// comeBack brings the API server back to an agent that must then scale and allocate, in the process that it was.
	comeBack := func(pid int) {
		t.Helper()
		awaitProbe(t, probes+"/live", "ok")
		own.Start(t, "apiserver-eu")
		awaitProbe(t, probes+"/ready", "ok")
		size++
		rig.Eventually(t, func() error {
			_, err := cluster.TryKubectl(t, "", "scale", "fleet/arena", "-n", ns, fmt.Sprint("--replicas=", size))
			return err
		})
		rig.Eventually(t, func() error {
			request := &allocationv1.GameServerAllocation{ObjectMeta: metav1.ObjectMeta{Namespace: ns}}
			if err := cluster.Create(t.Context(), request); err != nil || request.Status.State == allocationv1.Allocated {
				return err
			}
			return fmt.Errorf("the request is %s", request.Status.State)
		})
		if now := own.Component(t, "agent-eu").PID; now != pid {
			t.Fatalf("the agent was process %d, and is %d", pid, now)
		}
	}

	leader := own.Component(t, "agent-eu").PID
	own.Kill(t, "apiserver-eu")
	awaitProbe(t, probes+"/ready", "lost the leader's lease")
	comeBack(leader)

	own.Kill(t, "agent-eu")
	own.Kill(t, "apiserver-eu")
	started := make(chan error, 1)
	go func() { started <- own.Control().Inflict(t.Context(), "start", "agent-eu") }() // it returns once the agent is ready
	awaitProbe(t, probes+"/ready", "waiting for the API server")
	comeBack(own.Component(t, "agent-eu").PID)
	if err := <-started; err != nil {
		t.Error(err)
	}
}
