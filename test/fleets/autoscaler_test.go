package fleets_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	allocationv1 "github.com/regatta-dev/regatta/agent/api/allocation/v1"
	autoscalingv1 "github.com/regatta-dev/regatta/agent/api/autoscaling/v1"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

type setting = func(*autoscalingv1.FleetAutoscaler)

func annotated(key, value string) setting {
	return func(a *autoscalingv1.FleetAutoscaler) { metav1.SetMetaDataAnnotation(&a.ObjectMeta, key, value) }
}

func delay(d string) setting { return annotated(autoscalingv1.ScaleDownDelayAnnotation, d) }

func everySecond(a *autoscalingv1.FleetAutoscaler) { a.Spec.Sync.FixedInterval.Seconds = 1 }

func buffer(size, maximum int) string {
	return fmt.Sprintf("type: Buffer, buffer: {bufferSize: %d, maxReplicas: %d}", size, maximum)
}

func policy(t *testing.T, text string) setting {
	return func(a *autoscalingv1.FleetAutoscaler) {
		a.Spec.Policy = autoscalingv1.Policy{}
		must(t, yaml.UnmarshalStrict([]byte("{"+text+"}"), &a.Spec.Policy))
	}
}

// newAutoscaler syncs once an hour, so whatever a test sees was not the timer's doing.
func (f *fleet) newAutoscaler(text string, settings ...setting) *autoscalingv1.FleetAutoscaler {
	a := &autoscalingv1.FleetAutoscaler{ObjectMeta: metav1.ObjectMeta{Namespace: f.namespace, Name: fleetName}}
	a.Spec.FleetName = fleetName
	a.Spec.Sync = &autoscalingv1.Sync{FixedInterval: autoscalingv1.FixedInterval{Seconds: 3600}}
	for _, apply := range append([]setting{policy(f.t, text)}, settings...) {
		apply(a)
	}
	return a
}

func (f *fleet) autoscale(text string, settings ...setting) {
	f.t.Helper()
	must(f.t, cluster().Create(f.t.Context(), f.newAutoscaler(text, settings...)))
}

func (f *fleet) autoscaler() *autoscalingv1.FleetAutoscaler {
	f.t.Helper()
	a := &autoscalingv1.FleetAutoscaler{}
	must(f.t, cluster().Get(f.t.Context(), f.key(fleetName), a))
	return a
}

func (f *fleet) editAutoscaler(change setting) {
	f.t.Helper()
	before := f.autoscaler()
	after := before.DeepCopy()
	change(after)
	must(f.t, cluster().Patch(f.t.Context(), after, client.MergeFrom(before)))
}

// awaitAutoscaler is awaitCondition for the autoscaler.
func (f *fleet) awaitAutoscaler(want string) (message string) {
	f.t.Helper()
	rig.Eventually(f.t, func() (err error) {
		a := f.autoscaler()
		message, err = holds(a.Status.Conditions, a.Generation, want)
		return err
	})
	return message
}

func (f *fleet) awaitSize(want int32) {
	f.t.Helper()
	rig.Eventually(f.t, func() error { return f.sized(want) })
}

func TestEndedMatchesAreNotReplacedWhileTheBufferIsFull(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 0)
	f.autoscale(buffer(5, 100))
	matches := f.allocate(20)
	f.await(counts{Allocated: 20, Ready: 5})
	f.wantCreated(25)
	spare := f.names(ready)

	f.end(matches...)
	f.await(counts{Ready: 5})
	f.awaitCondition("Ready=True")
	must(t, f.sized(25))

	f.editAutoscaler(delay("1s"))
	f.awaitSize(5)
	f.wantCreated(25)
	if diff := cmp.Diff(spare, f.names(ready)); diff != "" {
		t.Errorf("the buffer (-before +after):\n%s", diff)
	}
}

func TestABufferGrowsAtOnceShrinksLateAndHoldsStill(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 0)
	f.autoscale(buffer(2, 100))
	f.await(counts{Ready: 2})
	first := f.allocate(2)
	f.await(counts{Allocated: 2, Ready: 2})

	// The games are reused, so a Fleet that followed each swing would remove and create servers.
	grown := f.get().Generation
	for swing := range 3 {
		f.direct(rig.Call, fmt.Sprintf("Ready #%d", swing), first...)
		f.await(counts{Ready: 4})
		first = f.allocate(2)
		f.await(counts{Allocated: 2, Ready: 2})
	}
	f.wantCreated(4)
	if generation := f.get().Generation; generation != grown {
		t.Errorf("the Fleet was resized %d times while the load swung", generation-grown)
	}

	const window = 3 * time.Second
	f.editAutoscaler(delay(window.String()))
	fell := time.Now()
	f.direct(rig.Call, "Ready #last", first[0])
	f.awaitSize(3)
	if waited := time.Since(fell); waited < window {
		t.Errorf("the Fleet shrank after %s, within the window of %s", waited, window)
	}
	f.await(counts{Allocated: 1, Ready: 2})
	steady := f.get().Generation
	rig.Consistently(t, window, func() error {
		if f.get().Generation != steady {
			return fmt.Errorf("the Fleet was resized to %d under steady load", f.get().Spec.Replicas)
		}
		return nil
	})
}

func TestStoppingServersAreNoBuffer(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 0, build("v0", rig.StopAfter, "never"), slowToStop)
	f.autoscale(buffer(2, 4))
	matches := f.allocate(2)
	f.await(counts{Allocated: 2, Ready: 2})
	f.end(matches...)
	f.kubectl("patch", "gs", f.names(ready)[0], "--type=merge", "-p", `{"status":{"state":"Unhealthy"}}`)
	f.await(counts{Terminating: 3, Ready: 2})
	f.kubectl("patch", "gs", f.names(ready)[0], "--type=merge", "-p", `{"status":{"state":"Error"}}`)
	f.awaitCount(2, ready)
	f.wantCreated(6)
}

func slowToStop(f *agonesv1.Fleet) {
	f.Spec.Template.Spec.Template.Spec.TerminationGracePeriodSeconds = new(int64(3600))
}

// release ends the Pods of stopping servers.
func (f *fleet) release(servers ...string) {
	f.t.Helper()
	f.kubectl(append([]string{"delete", "pod", "--grace-period=1", "--wait=false"}, servers...)...)
}

func TestStoppingServersCanCountTowardTheMaximum(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 0, build("v0", rig.StopAfter, "never"), slowToStop)
	f.autoscale(buffer(2, 4), annotated(autoscalingv1.CountStoppingAnnotation, "true"))
	matches := f.allocate(3)
	f.await(counts{Allocated: 3, Ready: 1})
	f.awaitAutoscaler("ScalingLimited=True/AtMaximum")
	f.awaitEvent("ScalingLimited", "maximum")

	f.end(matches...)
	f.await(counts{Terminating: 3, Ready: 1})
	rig.Consistently(t, quiet, func() error { return f.count(4) })
	f.release(matches[0])
	f.await(counts{Terminating: 2, Ready: 2})
	if _, most := f.extremes(0); most != 4 {
		t.Errorf("there were %d servers at once, want the maximum of 4", most)
	}
}

func TestMatchesOnALostNodeCountTowardNoMaximum(t *testing.T) {
	t.Parallel()
	doomed, safe := cluster().PrivateNode(t, rig.Node{Pods: 1}), cluster().PrivateNode(t, rig.Node{Pods: 1})
	f := newFleet(t, 0, onNodes(doomed, safe))
	f.autoscale(buffer(1, 1), everySecond, annotated(autoscalingv1.CountStoppingAnnotation, "true"))
	f.allocate(1)
	f.await(counts{Allocated: 1})
	cluster().SilenceNode(t, f.servers()[0].Status.NodeName)
	f.await(counts{Allocated: 1, Ready: 1})
}

func TestAWaitingRequestWakesAFleetAtZero(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 0)
	f.autoscale(buffer(0, 3))
	f.awaitAutoscaler("AbleToScale=True")
	// The second time, the window still holds the size, and only the set has to act.
	for range 2 {
		request := f.request()
		request.Annotations = map[string]string{allocationv1.AnnotationWait: "50s"}
		must(t, cluster().Create(t.Context(), request))
		if request.Status.GameServerName == "" {
			t.Fatalf("the waiting request ended %s", request.Status.State)
		}
		f.end(request.Status.GameServerName)
		f.awaitCount(0, allocated)
	}
	f.editAutoscaler(delay("0s"))
	f.awaitSize(0)
	f.await(counts{})
}

func TestAnUpdateFinishesWhileTheWindowHoldsTheSize(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 0)
	f.autoscale(buffer(2, 100))
	f.end(f.allocate(6)...)
	f.await(counts{Ready: 2})
	settled := f.mark()
	f.edit(build("v1"))
	f.awaitCondition("Drained=True")
	f.await(counts{Ready: 2})
	if fewest, _ := f.extremes(settled, ready); fewest < 1 {
		t.Error("the update left no server Ready")
	}
}
