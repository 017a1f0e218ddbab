package placement_test

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	autoscalingv1 "github.com/regatta-dev/regatta/agent/api/autoscaling/v1"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

// mutator is a webhook of eu's own. It adds a variable to each Fleet of one game,
// moves its image to a mirror, and replaces the labels and interval of its autoscaler.
type mutator struct {
	variable atomic.Pointer[string]
	// updates counts the agent's updates other than scaling, also those that change nothing.
	updates atomic.Int32
}

func (m *mutator) Handle(_ context.Context, request admission.Request) admission.Response {
	if request.Operation == admissionv1.Update && strings.HasSuffix(request.UserInfo.Username, ":regatta-agent") && !onlyScales(request) {
		m.updates.Add(1)
	}
	var fleet agonesv1.Fleet
	var autoscaler autoscalingv1.FleetAutoscaler
	var obj client.Object = &autoscaler
	if request.Kind.Kind == "Fleet" {
		obj = &fleet
	}
	if err := json.Unmarshal(request.Object.Raw, obj); err != nil {
		return admission.Denied(err.Error())
	}
	autoscaler.Labels = map[string]string{"team": "ops"}
	if sync := autoscaler.Spec.Sync; sync != nil {
		sync.FixedInterval.Seconds = 7
	}
	for i := range fleet.Spec.Template.Spec.Template.Spec.Containers {
		game, variable := &fleet.Spec.Template.Spec.Template.Spec.Containers[i], corev1.EnvVar{Name: *m.variable.Load(), Value: "on"}
		if !slices.Contains(game.Env, variable) {
			game.Env = append(game.Env, variable)
		}
		game.Image = "mirror/" + strings.TrimPrefix(game.Image, "mirror/")
	}
	mutated, err := json.Marshal(obj)
	if err != nil {
		return admission.Denied(err.Error())
	}
	return admission.PatchResponseFromRaw(request.Object.Raw, mutated)
}

// onlyScales reports whether a write changes a Fleet's replicas, as its autoscaler's do.
func onlyScales(request admission.Request) bool {
	var old, latest agonesv1.Fleet
	return errors.Join(json.Unmarshal(request.OldObject.Raw, &old), json.Unmarshal(request.Object.Raw, &latest)) == nil && old.Spec.Replicas != latest.Spec.Replicas
}

// mutate installs a mutator, and returns once it is in force.
func (g game) mutate(operations ...registrationv1.OperationType) *mutator {
	t, eu, m := g.t, sandbox.Cluster("eu"), &mutator{}
	m.variable.Store(new("FIRST"))
	server := httptest.NewTLSServer(&admission.Webhook{Handler: m})
	t.Cleanup(server.Close)
	configuration := &registrationv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: g.ns},
		Webhooks: []registrationv1.MutatingWebhook{{
			Name: "platform.example.com", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(registrationv1.SideEffectClassNone),
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: g.ns}},
			ClientConfig: registrationv1.WebhookClientConfig{
				URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
			},
			Rules: []registrationv1.RuleWithOperations{{Operations: operations, Rule: registrationv1.Rule{
				APIGroups: []string{"agones.dev", "autoscaling.agones.dev"}, APIVersions: []string{"v1"}, Resources: []string{"fleets", "fleetautoscalers"},
			}}},
		}},
	}
	if err := eu.Create(t.Context(), configuration); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { eu.Kubectl(t, "delete", "mutatingwebhookconfiguration", g.ns) })
	rig.Eventually(t, func() error {
		trial := "---\n{apiVersion: agones.dev/v1, kind: Fleet, metadata: {name: trial}, spec: {template: " + template("v1") + "}}"
		stored, err := eu.TryKubectl(t, trial, "create", "-n", g.ns, "-f", "-", "--dry-run=server", "-o", "yaml")
		if err == nil && !strings.Contains(stored, "FIRST") {
			return errors.New("the webhook is not in force yet")
		}
		return err
	})
	return m
}

// hasVariables checks the variables of the Fleet in eu.
func (g game) hasVariables(want string) func() error {
	return func() error {
		got, err := sandbox.Cluster("eu").TryKubectl(g.t, "", "get", "fleet", "arena", "-n", g.ns, "-o", "jsonpath={..containers[0].env[*].name}")
		if err == nil && got != want {
			return fmt.Errorf("the Fleet has the variables %q, want %q", got, want)
		}
		return err
	}
}

func TestAClustersOwnWebhookIsNoHandEdit(t *testing.T) {
	always, atCreation := newGame(t), newGame(t)
	m := always.mutate(registrationv1.Create, registrationv1.Update)
	atCreation.mutate(registrationv1.Create)
	expect := func(servers string) {
		t.Helper()
		for _, g := range []game{always, atCreation} {
			rig.Eventually(t, g.has(servers))
			rig.Eventually(t, g.isUntroubled)
			rig.Eventually(t, g.hasVariables("FIRST"))
		}
	}
	always.apply("v1", onlyInEU)
	atCreation.apply("v1", onlyInEU)
	expect("eu: mirror/v1 Ready 2")

	sandbox.Stop(t, "agent-eu")
	sandbox.Start(t, "agent-eu")
	rig.Eventually(t, func() error { return allConnected(t) })
	always.startMatch("eu")
	atCreation.startMatch("eu")
	expect("eu: mirror/v1 Allocated 1, mirror/v1 Ready 2")
	if updates := m.updates.Load(); updates > 0 {
		t.Errorf("the agent made %d updates, want none", updates)
	}

	always.apply("v2", onlyInEU)
	rig.Eventually(t, always.has("eu: mirror/v1 Allocated 1, mirror/v2 Ready 2"))
	rig.Eventually(t, always.isUntroubled)
}

func TestAWebhookThatComesOrChangesLaterIsNoHandEditButAHandEditIs(t *testing.T) {
	t.Parallel()
	g, eu := newGame(t), sandbox.Cluster("eu")
	g.apply("v1", onlyInEU)
	rig.Eventually(t, g.reads("Ready"))

	m := g.mutate(registrationv1.Create, registrationv1.Update)
	g.startMatch("eu") // the autoscaler then writes the Fleet
	rig.Eventually(t, g.has("eu: mirror/v1 Ready 2, v1 Allocated 1"))
	m.variable.Store(new("SECOND"))
	eu.Kubectl(t, "label", "fleet", "arena", "-n", g.ns, "owner=ops")
	rig.Eventually(t, g.hasVariables("SECOND"))
	rig.Eventually(t, func() error {
		const ready = `jsonpath={.items[?(@.status.state=="Ready")].spec.template.spec.containers[0].env[*].name}`
		if got := eu.Kubectl(t, "get", "gameservers", "-n", g.ns, "-o", ready); got != "SECOND SECOND" {
			return fmt.Errorf("the Ready servers have the variables %q", got)
		}
		return g.isUntroubled()
	})

	eu.Kubectl(t, "patch", "fleet", "arena", "-n", g.ns, "--type=merge", "-p", "---\n{spec: {template: "+template("mine")+"}}")
	rig.Eventually(t, g.reads("Ready", "the Fleet was edited"))
	eu.Kubectl(t, "patch", "fleetautoscaler", "arena", "-n", g.ns, "--type=merge", "-p", `{"spec": {"policy": {"buffer": {"bufferSize": 3}}}}`)
	rig.Eventually(t, g.reads("Ready", "the FleetAutoscaler was edited"))
	rig.Eventually(t, g.has("eu: mirror/v1 Ready 2, v1 Allocated 1"))
}
