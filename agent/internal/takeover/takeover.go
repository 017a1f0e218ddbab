// Package takeover finds what stands between a cluster that Agones has run and the agent.
package takeover

import (
	"context"
	"errors"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	autoscalingv1 "github.com/regatta-dev/regatta/agent/api/autoscaling/v1"
	multiclusterv1 "github.com/regatta-dev/regatta/agent/api/multicluster/v1"
	"github.com/regatta-dev/regatta/agent/internal/budget"
)

// Agones's Pods that could write a GameServer have one of these roles.
var agonesRoles = []labels.Set{
	{"agones.dev/role": "controller"},
	{"agones.dev/role": "extensions"},
	{"multicluster.agones.dev/role": "allocator"},
}

// RunningAgones returns the namespace/name of each Pod of Agones that could write a GameServer.
func RunningAgones(ctx context.Context, c client.Reader) ([]string, error) {
	var running []string
	for _, role := range agonesRoles {
		var pods corev1.PodList
		if err := c.List(ctx, &pods, client.MatchingLabels(role), unfinished); err != nil {
			return nil, fmt.Errorf("look for the Pods of Agones: %w", err)
		}
		running = append(running, agonesAmong(pods.Items)...)
	}
	return running, nil
}

// unfinished selects the Pods that run or may yet.
var unfinished = client.MatchingFieldsSelector{Selector: fields.ParseSelectorOrDie("status.phase!=Succeeded,status.phase!=Failed")}

func agonesAmong(pods []corev1.Pod) []string {
	var names []string
	for i := range pods {
		if pod := &pods[i]; isAgones(pod) {
			names = append(names, pod.Namespace+"/"+pod.Name)
		}
	}
	return names
}

func isAgones(pod *corev1.Pod) bool {
	// The agent's own Pods may carry the roles too, for the sake of dashboards.
	return pod.Labels["app.kubernetes.io/name"] != "regatta-agent" &&
		slices.ContainsFunc(agonesRoles, func(role labels.Set) bool { return role.AsSelector().Matches(labels.Set(pod.Labels)) })
}

// Snapshot is all that the findings depend on.
type Snapshot struct {
	crds        metav1.PartialObjectMetadataList
	releases    metav1.PartialObjectMetadataList // Helm's Secrets, without their content
	mutating    admissionv1.MutatingWebhookConfigurationList
	validating  admissionv1.ValidatingWebhookConfigurationList
	nodes       corev1.NodeList
	pods        corev1.PodList                   // every one that is unfinished
	accounts    corev1.ServiceAccountList        // agones-sdk, in each namespace that has it
	budgets     metav1.PartialObjectMetadataList // the servers' disruption budget, likewise
	sets        agonesv1.GameServerSetList
	servers     agonesv1.GameServerList
	fleets      agonesv1.FleetList
	autoscalers autoscalingv1.FleetAutoscalerList
	policies    multiclusterv1.GameServerAllocationPolicyList
}

// Read takes a snapshot of a cluster. It changes nothing.
func Read(ctx context.Context, c client.Reader) (*Snapshot, error) {
	s := &Snapshot{}
	s.crds.SetGroupVersionKind(schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinitionList"})
	s.releases.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("SecretList"))
	s.budgets.SetGroupVersionKind(policyv1.SchemeGroupVersion.WithKind("PodDisruptionBudgetList"))
	list := func(what string, into client.ObjectList, options ...client.ListOption) error {
		// A kind that is not installed has no objects.
		if err := c.List(ctx, into, options...); err != nil && !meta.IsNoMatchError(err) {
			return fmt.Errorf("list %s: %w", what, err)
		}
		return nil
	}
	return s, errors.Join(
		list("CRDs", &s.crds),
		list("Helm releases", &s.releases, client.MatchingLabels{"owner": "helm"}),
		list("mutating webhooks", &s.mutating),
		list("validating webhooks", &s.validating),
		list("Nodes", &s.nodes),
		list("Pods", &s.pods, unfinished),
		list("service accounts", &s.accounts, client.MatchingFields{"metadata.name": "agones-sdk"}),
		list("disruption budgets", &s.budgets, client.MatchingFields{"metadata.name": budget.Name}),
		list("GameServerSets", &s.sets),
		list("GameServers", &s.servers),
		list("Fleets", &s.fleets),
		list("FleetAutoscalers", &s.autoscalers),
		list("GameServerAllocationPolicies", &s.policies),
	)
}
