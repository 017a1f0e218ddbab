package placement

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/fleetview"
)

// labelAllowDeletion, set to "true", lets a placed Fleet or its set be deleted with its
// matches. It is a label so that it can be set, and takes effect, while no agent runs.
const labelAllowDeletion = "regatta.dev/allow-deletion"

// Guard is the webhook that refuses to delete a placed Fleet, or a set of one, that has
// matches. The agent would put the object back at once, but not the matches.
type Guard struct {
	// Live must not read from a cache: a match may have begun a moment ago.
	Live client.Reader
	// Standalone says that the cluster has no hub, so that what was once placed is the user's.
	Standalone bool
}

// Register serves the webhook at the path that its configuration names.
func (g Guard) Register(mux *http.ServeMux) {
	mux.Handle("POST /admission/deletion", &admission.Webhook{Handler: g})
}

// Handle judges one deletion.
func (g Guard) Handle(ctx context.Context, request admission.Request) admission.Response {
	var obj metav1.PartialObjectMetadata // the request itself has no name if it deletes a collection
	if err := json.Unmarshal(request.OldObject.Raw, &obj); err != nil {
		return admission.Errored(http.StatusBadRequest, fmt.Errorf("decode the stored %s: %w", request.Kind.Kind, err))
	}
	matches, err := g.matchesAtStake(ctx, &obj)
	if err != nil {
		return admission.Errored(http.StatusInternalServerError, fmt.Errorf("look for the matches of %s %s: %w", obj.Kind, obj.Name, err))
	}
	if matches == 0 {
		return admission.Allowed("")
	}
	return admission.Denied(fmt.Sprintf("%s %s is placed by a GlobalFleet, and deleting it would end its matches (Allocated or Reserved servers: %d). "+
		"To let them finish, change the GlobalFleet or run 'regatta delete' on it. "+
		"To end them on purpose, run 'kubectl label %s %[2]s --namespace %[5]s %[6]s=true', and delete again",
		obj.Kind, obj.Name, matches, strings.ToLower(obj.Kind), obj.Namespace, labelAllowDeletion))
}

// matchesAtStake counts the servers in use that keep a Fleet or a set from being deleted.
func (g Guard) matchesAtStake(ctx context.Context, obj *metav1.PartialObjectMetadata) (int, error) {
	if g.Standalone || isGivenUp(obj) {
		return 0, nil
	}
	fleet, servers := metav1.Object(obj), client.MatchingLabels{agonesv1.LabelFleet: obj.Name}
	if obj.Kind == "GameServerSet" {
		owner := fleetview.FleetOf(obj)
		if owner == nil {
			return 0, nil
		}
		stored := &agonesv1.Fleet{}
		if err := g.Live.Get(ctx, client.ObjectKey{Namespace: obj.Namespace, Name: owner.Name}, stored); err != nil || stored.UID != owner.UID {
			return 0, client.IgnoreNotFound(err)
		}
		fleet, servers = stored, client.MatchingLabels{agonesv1.LabelGameServerSet: obj.Name}
	}
	if fleet.GetLabels()[labelGlobalFleet] != fleet.GetName() || isGivenUp(fleet) {
		return 0, nil
	}
	var namespace corev1.Namespace
	if err := g.Live.Get(ctx, client.ObjectKey{Name: obj.Namespace}, &namespace); err != nil || namespace.DeletionTimestamp != nil {
		return 0, err
	}
	return g.countInUse(ctx, obj.Namespace, servers)
}

func isGivenUp(obj metav1.Object) bool {
	return obj.GetDeletionTimestamp() != nil || obj.GetLabels()[labelAllowDeletion] == "true"
}

// countInUse reads all states at once, or a server could pass from one to the other unseen.
func (g Guard) countInUse(ctx context.Context, namespace string, selector client.MatchingLabels) (count int, err error) {
	var servers agonesv1.GameServerList
	if err := g.Live.List(ctx, &servers, client.InNamespace(namespace), selector); err != nil {
		return 0, err
	}
	for i := range servers.Items {
		if gs := &servers.Items[i]; gs.Status.State.InUse() && !gs.Terminating() {
			count++
		}
	}
	return count, nil
}
