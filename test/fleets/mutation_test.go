package fleets_test

import (
	"context"
	"encoding/pem"
	"errors"
	"net/http/httptest"
	"testing"

	"gomodules.xyz/jsonpatch/v2"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

// mutateSets has a webhook label the template of each new set in the namespace,
// and make any further changes, until stop is called.
func (f *fleet) mutateSets(further ...jsonpatch.Operation) (stop func()) {
	f.t.Helper()
	server := httptest.NewTLSServer(&admission.Webhook{Handler: admission.HandlerFunc(func(context.Context, admission.Request) admission.Response {
		label := jsonpatch.NewOperation("add", "/spec/template/metadata", map[string]map[string]string{"labels": {"team": "ops"}})
		return admission.Patched("", append([]jsonpatch.Operation{label}, further...)...)
	})})
	f.t.Cleanup(server.Close)
	configuration := &registrationv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: f.namespace},
		Webhooks: []registrationv1.MutatingWebhook{{
			Name: "labels.example.com", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(registrationv1.SideEffectClassNone),
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: f.namespace}},
			ClientConfig: registrationv1.WebhookClientConfig{
				URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
			},
			Rules: []registrationv1.RuleWithOperations{{
				Operations: []registrationv1.OperationType{registrationv1.Create},
				Rule:       registrationv1.Rule{APIGroups: []string{"agones.dev"}, APIVersions: []string{"v1"}, Resources: []string{"gameserversets"}},
			}},
		}},
	}
	must(f.t, cluster().Create(f.t.Context(), configuration))
	rig.Eventually(f.t, func() error {
		set := &agonesv1.GameServerSet{ObjectMeta: metav1.ObjectMeta{Namespace: f.namespace, Name: "trial"}}
		set.Spec.Template.Spec.Template.Spec.Containers = []corev1.Container{{Name: "game", Image: "registry.example/game"}}
		must(f.t, cluster().Create(f.t.Context(), set, client.DryRunAll))
		if len(set.Spec.Template.Labels) == 0 {
			return errors.New("the webhook is not in force yet")
		}
		return nil
	})
	return func() { must(f.t, cluster().Delete(f.t.Context(), configuration)) }
}

func TestAFleetRunsAndUpdatesUnderAWebhookThatChangesItsSets(t *testing.T) {
	t.Parallel()
	f := noFleetYet(t)
	defer f.mutateSets()()
	f.create(2)
	f.awaitCount(2, ready, func(gs *agonesv1.GameServer) bool { return gs.Labels["team"] == "ops" })
	f.edit(build("v1"))
	f.awaitCondition("Drained=True")
	f.await(counts{Ready: 2})
	f.wantCreated(4)
}

func TestAWebhookThatHidesASetsOriginIsNamedAndCausesNoFlood(t *testing.T) {
	t.Parallel()
	f := noFleetYet(t)
	stop := f.mutateSets(jsonpatch.NewOperation("add", "/metadata/annotations", map[string]string{}))
	f.create(2)
	wantMention(t, f.awaitCondition("ReplicaFailure=True/CreateFailed"), "mutating webhook")
	stop()
	f.await(counts{Ready: 2})
	f.wantCreated(2)
}
