package fleets_test

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	autoscalingv1 "github.com/regatta-dev/regatta/agent/api/autoscaling/v1"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

type question struct {
	UID, Name, Namespace string
	Status               agonesv1.FleetStatus
}

// webhook replies with its text, in which UID stands for the request's. With no text, it never replies.
type webhook struct {
	*httptest.Server
	text    atomic.Pointer[string]
	asked   atomic.Pointer[question]
	waiting atomic.Int32
}

func newWebhook(t *testing.T, start func(http.Handler) *httptest.Server, text string) *webhook {
	w := &webhook{}
	w.text.Store(&text)
	w.Server = start(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		var review struct{ Request question }
		if body, err := io.ReadAll(r.Body); err != nil || json.Unmarshal(body, &review) != nil {
			return
		}
		w.asked.Store(&review.Request)
		if text := *w.text.Load(); text != "" {
			fmt.Fprint(reply, strings.ReplaceAll(text, "UID", review.Request.UID))
			return
		}
		w.waiting.Add(1)
		defer w.waiting.Add(-1)
		select {
		case <-r.Context().Done():
		case <-t.Context().Done():
		}
	}))
	t.Cleanup(w.Close)
	return w
}

func scaleTo(n int) string {
	return fmt.Sprintf(`{"response": {"uid": "UID", "scale": true, "replicas": %d}}`, n)
}

func (w *webhook) policy() string { return fmt.Sprintf("type: Webhook, webhook: {url: %q}", w.URL) }

func (w *webhook) trustedPolicy() string {
	bundle := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: w.Certificate().Raw})
	return fmt.Sprintf("type: Webhook, webhook: {url: %q, caBundle: %s}", w.URL, base64.StdEncoding.EncodeToString(bundle))
}

func TestAWebhookIsTrustedByItsOwnBundle(t *testing.T) {
	t.Parallel()
	untrusted, trusted := newWebhook(t, httptest.NewTLSServer, scaleTo(5)), newWebhook(t, httptest.NewTLSServer, scaleTo(2))
	f := newFleet(t, 0)
	f.autoscale(untrusted.policy())
	wantMention(t, f.awaitAutoscaler("AbleToScale=False/PolicyFailed"), "certificate")

	f.editAutoscaler(policy(t, fmt.Sprintf("type: Chain, chain: [{%s}, {id: own, %s}]", untrusted.policy(), trusted.trustedPolicy())))
	f.awaitApplied("Chain:own:Webhook")
	f.await(counts{Ready: 2})
}

func TestANonsensicalReplyChangesNothing(t *testing.T) {
	t.Parallel()
	w := newWebhook(t, httptest.NewServer, scaleTo(1))
	f := newFleet(t, 0)
	f.autoscale(w.policy(), everySecond)
	f.await(counts{Ready: 1})
	generation := f.get().Generation

	for text, want := range map[string]string{
		scaleTo(-1):                             "-1 replicas",
		scaleTo(2_000_000_000):                  "2000000000 replicas",
		"<html>":                                "not JSON",
		scaleTo(0) + strings.Repeat(" ", 2<<20): "over 1 MiB",
	} {
		w.text.Store(&text)
		rig.Eventually(t, func() error {
			a := f.autoscaler()
			if message, _ := holds(a.Status.Conditions, a.Generation, "AbleToScale=False"); !strings.Contains(message, want) {
				return fmt.Errorf("the status is %+v, want a failure that mentions %q", a.Status, want)
			}
			return nil
		})
	}
	if got := f.get(); got.Generation != generation {
		t.Errorf("the Fleet was resized to %d", got.Spec.Replicas)
	}

	// Declining to scale leaves even a resize that is under way alone.
	w.text.Store(new(`{"response": {"uid": "UID", "scale": false}}`))
	f.awaitAutoscaler("AbleToScale=True")
	f.edit(replicas(2), build("v1", rig.ReadyAfter, "never"))
	rig.Consistently(t, quiet, func() error { return f.sized(2) })
}

func TestAReplyWithoutTheUIDIsObeyedWithAWarning(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 0)
	f.autoscale(newWebhook(t, httptest.NewServer, `{"response": {"scale": true, "replicas": 1}}`).policy())
	f.await(counts{Ready: 1})
	f.awaitEvent("WebhookReply", "uid")
}

func TestSlowWebhooksDelayNoOtherAutoscaler(t *testing.T) {
	t.Parallel()
	f := noFleetYet(t)
	const stuck = 10 // more than the controller has workers
	var hooks []*webhook
	for i := range stuck {
		name := fmt.Sprint("stuck-", i)
		hooks = append(hooks, newWebhook(t, httptest.NewServer, ""))
		f.create(0, func(f *agonesv1.Fleet) { f.Name = name })
		f.autoscale(hooks[i].policy(), func(a *autoscalingv1.FleetAutoscaler) { a.Name, a.Spec.FleetName = name, name })
	}
	f.create(0)
	f.autoscale(buffer(1, 5))
	f.awaitSize(1)
	// Were calls to hold workers, they could not all be waiting at once.
	rig.Eventually(t, func() error {
		for i, w := range hooks {
			if w.waiting.Load() == 0 {
				return fmt.Errorf("webhook %d has no call waiting", i)
			}
		}
		return nil
	})
}

func TestTheWebhookTheStatusAndTheSummaryCountEveryState(t *testing.T) {
	t.Parallel()
	w := newWebhook(t, httptest.NewServer, scaleTo(3))
	f := newFleet(t, 0, build("v0", rig.StopAfter, "never", rig.ReadyAfter, "never"), slowToStop)
	f.autoscale(w.policy(), everySecond)
	f.await(counts{Scheduled: 3})
	names := f.names()
	f.direct(rig.Call, "Allocate", names[0])
	f.direct(rig.Call, "Ready", names[1])
	f.end(names[2])
	want := counts{Allocated: 1, Ready: 1, Scheduled: 1, Terminating: 1}
	f.await(want)
	rig.Eventually(t, func() error {
		if q := w.asked.Load(); q.Status.States != want || q.Status.Allocations != 1 || q.Name != fleetName || q.Namespace != f.namespace {
			return fmt.Errorf("the webhook was asked %+v, want the states %+v", q, want)
		}
		return nil
	})

	f.editAutoscaler(policy(t, "type: Buffer, buffer: {bufferSize: 2, minReplicas: 3, maxReplicas: 9}"))
	f.awaitApplied("Buffer")
	type bounds struct{ MinReplicas, MaxReplicas, BufferSize int }
	type summary struct {
		DesiredReplicas int
		States          counts
		Autoscaler      bounds
	}
	rig.Eventually(t, func() error {
		var got summary
		code := f.summary(fleetName, &got)
		if diff := cmp.Diff(summary{3, want, bounds{3, 9, 2}}, got); code != http.StatusOK || diff != "" {
			return fmt.Errorf("status %d; summary (-want +got):\n%s", code, diff)
		}
		return nil
	})
	var refusal struct{ Error string }
	if code := f.summary("absent", &refusal); code != http.StatusNotFound || !strings.Contains(refusal.Error, `"absent"`) {
		t.Errorf("an unknown Fleet got %d %q, want 404 with its name", code, refusal.Error)
	}
}

func (f *fleet) summary(name string, into any) (code int) {
	f.t.Helper()
	url := fmt.Sprintf("http://%s/v1/namespaces/%s/fleets/%s/summary", sandbox.Address(f.t, "agent-eu", "http"), f.namespace, name)
	request, err := http.NewRequestWithContext(f.t.Context(), http.MethodGet, url, nil)
	must(f.t, err)
	reply, err := http.DefaultClient.Do(request)
	must(f.t, err)
	defer reply.Body.Close()
	must(f.t, json.NewDecoder(reply.Body).Decode(into))
	return reply.StatusCode
}
