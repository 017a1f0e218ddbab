package fleets_test

import (
	"fmt"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// write sends the Fleet's manifest with kubectl, as a GitOps tool would.
func (f *fleet) write(replicas int, build string, command ...string) {
	f.t.Helper()
	manifest := fmt.Sprintf(`apiVersion: agones.dev/v1
kind: Fleet
metadata: {name: %s}
spec: {replicas: %d, template: {metadata: {labels: {build: %s}}, spec: {counters: {rooms: {capacity: 1}},
  template: {spec: {containers: [{name: game, image: registry.example/game}]}}}}}`, fleetName, replicas, build)
	_, err := cluster().TryKubectl(f.t, manifest, append(command, "-n", f.namespace, "-f", "-")...)
	must(f.t, err)
}

// wantUntouched waits for the Fleet to have its five again, and checks that they are the only five it ever had.
func (f *fleet) wantUntouched(five []string) {
	f.t.Helper()
	f.awaitSize(5)
	f.await(counts{Ready: 5})
	if diff := cmp.Diff(five, f.names(ready)); diff != "" {
		f.t.Fatalf("servers (-before +after):\n%s", diff)
	}
	f.wantCreated(5)
}

func TestAStaleFigureRemovesNoServerUnderAWorkingAutoscaler(t *testing.T) {
	t.Parallel()
	for name, text := range map[string]string{
		"Buffer":  buffer(5, 20),
		"Counter": "type: Counter, counter: {key: rooms, bufferSize: 5, maxCapacity: 20}",
		"Webhook in a Chain": fmt.Sprintf("type: Chain, chain: [{%s}, {%s}]",
			scheduled("start: "+in(time.Hour), buffer(1, 1)), newWebhook(t, httptest.NewServer, scaleTo(5)).policy()),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := noFleetYet(t)
			f.write(0, "v0", "apply")
			f.autoscale(text)
			f.await(counts{Ready: 5})
			five, settled := f.names(), f.mark()

			f.write(0, "v0", "apply")
			f.wantUntouched(five)
			f.write(2, "v0", "apply", "--server-side", "--force-conflicts")
			f.wantUntouched(five)
			f.write(12, "v0", "replace")
			f.wantUntouched(five)
			f.kubectl("scale", "fleet", fleetName, "--replicas=0")
			f.wantUntouched(five)

			f.write(0, "v1", "apply")
			f.awaitCount(5, ready, ofBuild("v1"))
			if fewest, _ := f.extremes(settled, ready); fewest < 4 {
				t.Errorf("the update left %d servers Ready, under its floor of 4", fewest)
			}
		})
	}
}

func TestAStaleFigureRemovesNoServerWhileAWebhookWantsNoChange(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 5)
	f.autoscale(newWebhook(t, httptest.NewServer, `{"response": {"uid": "UID", "scale": false}}`).policy())
	f.awaitApplied("Webhook")
	f.await(counts{Ready: 5})
	five := f.names()
	f.edit(replicas(0))
	f.wantUntouched(five)
}

func TestReplicasAreObeyedWithoutAWorkingAutoscaler(t *testing.T) {
	t.Parallel()
	w := newWebhook(t, httptest.NewServer, scaleTo(3))
	f := newFleet(t, 0)
	f.autoscale(w.policy(), everySecond)
	f.await(counts{Ready: 3})
	w.text.Store(new("<html>"))
	f.awaitAutoscaler("AbleToScale=False/PolicyFailed")
	f.edit(replicas(2))
	f.await(counts{Ready: 2})

	f.editAutoscaler(policy(t, buffer(3, 9)))
	f.await(counts{Ready: 3})
	f.editAutoscaler(policy(t, scheduled("start: "+in(time.Hour), buffer(3, 9))))
	f.awaitAutoscaler("AbleToScale=True/NoActiveSchedule")
	f.edit(replicas(1))
	f.await(counts{Ready: 1})

	f.editAutoscaler(policy(t, buffer(3, 9)))
	f.await(counts{Ready: 3})
	f.kubectl("delete", "fas", fleetName)
	f.edit(replicas(0))
	f.await(counts{})
}

// This test stops the agent, so it does not run in parallel.
func TestAStaleFigureRemovesNoServerAcrossARestart(t *testing.T) {
	built, asked := newFleet(t, 0), newFleet(t, 0)
	w := newWebhook(t, httptest.NewServer, scaleTo(5))
	built.autoscale(buffer(5, 20))
	asked.autoscale(w.policy())
	five := map[*fleet][]string{}
	for f, policy := range map[*fleet]string{built: "Buffer", asked: "Webhook"} {
		f.awaitApplied(policy)
		f.await(counts{Ready: 5})
		five[f] = f.names()
	}
	whileStopped(t, func() {
		w.text.Store(new(`{"response": {"uid": "UID", "scale": false}}`))
		for f := range five { // the scale subresource needs no webhook
			f.kubectl("scale", "fleet", fleetName, "--replicas=0")
		}
	})
	for f, names := range five {
		f.wantUntouched(names)
	}
}
