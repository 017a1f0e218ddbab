package gameserver

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/census"
	"github.com/regatta-dev/regatta/agent/internal/nodes"
	"github.com/regatta-dev/regatta/agent/internal/servers"
)

// read takes the snapshot of a server.
func (r *reconciler) read(ctx context.Context, gs *agonesv1.GameServer) (snapshot, error) {
	notes := r.notesOn(gs)
	s := snapshot{server: gs, drainTaints: r.DrainTaints, podCreated: notes.podCreated, rush: r.starting.Load() > rushFrom, now: time.Now()}
	if _, dev := gs.DevAddress(); dev && gs.DeletionTimestamp == nil {
		return s, nil
	}
	var err error
	if s.pod, err = r.podOf(ctx, r.client, gs); err != nil {
		return s, err
	}
	if s.pod != nil {
		notes.cacheDueAt = time.Time{}
	} else if gs.Live() && s.now.Before(notes.cacheDueAt) {
		return s, errCacheBehind // asking the API server would cost a read for most servers of a burst
	}
	// The cache may lag a new Pod. Only the API server's word fails a server or lets one go,
	// and a Pod's leaving the cache after it was deleted is that word.
	if s.pod == nil && notes.stoppedPod == "" && notes.missedAt.IsZero() && (gs.DeletionTimestamp != nil || gs.Live() && s.expectsPod()) {
		if s.pod, err = r.podOf(ctx, r.live, gs); err != nil {
			return s, err
		}
		// Acting on this Pod would make the cached one a step back in time. Only one
		// that has lost its label, and so will never be cached, is used as it is.
		if s.pod != nil && s.pod.Labels[agonesv1.LabelRole] == agonesv1.RoleGameServer {
			return s, errCacheBehind
		}
	}
	if s.set, err = r.setOf(ctx, gs); err != nil {
		return s, err
	}
	s.witness = r.witnesses.of(gs, s.pod, notes.discardedPod)
	switch {
	case s.pod != nil && s.pod.Spec.NodeName != "":
		err = r.readNode(ctx, &s, notes)
	case s.pod == nil && gs.Status.NodeName != "":
		var former *corev1.Node
		former, err = r.nodeNamed(ctx, gs.Status.NodeName)
		s.nodeLost = nodes.Lost(former)
	default:
		s.nodesToAvoid, err = r.nodesToAvoid(ctx)
	}
	return s, err
}

// awaitsWitness reports whether to put off the end of a server whose Pod has only just gone.
func (r *reconciler) awaitsWitness(s snapshot) bool {
	if _, dev := s.server.DevAddress(); dev || s.pod != nil || s.witness != nil || !s.server.Live() || !s.expectsPod() {
		return false
	}
	notes := r.notesOn(s.server)
	if notes.boundAt.IsZero() && !notes.podCreated {
		return false // the Pod went before this process led, and left its witness then, if ever
	}
	notes.missedAt = cmp.Or(notes.missedAt, s.now)
	return s.now.Sub(notes.missedAt) < witnessTimeout
}

// nodeNamed returns nil for a node that is gone. The result must not be modified.
func (r *reconciler) nodeNamed(ctx context.Context, name string) (*corev1.Node, error) {
	var node corev1.Node
	switch err := r.client.Get(ctx, client.ObjectKey{Name: name}, &node, client.UnsafeDisableDeepCopy); {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("read node %s: %w", name, err)
	default:
		return &node, nil
	}
}

// readNode fills in what a snapshot says of the node that its Pod is bound to.
func (r *reconciler) readNode(ctx context.Context, s *snapshot, notes *notes) (err error) {
	if s.node, err = r.nodeNamed(ctx, s.pod.Spec.NodeName); err != nil {
		return err
	}
	s.nodeLost = nodes.Lost(s.node)
	if _, outdated := nodes.Readdress(s.server.Status, s.node); outdated && !s.server.Status.State.Starting() {
		notes.outdatedAt = cmp.Or(notes.outdatedAt, s.now)
	} else {
		notes.outdatedAt = time.Time{}
	}
	notes.boundAt = cmp.Or(notes.boundAt, s.now)
	s.boundAt, s.outdatedAt = notes.boundAt, notes.outdatedAt
	if s.node != nil && nodes.Lost(s.node) {
		var all corev1.NodeList
		if err := r.client.List(ctx, &all, client.UnsafeDisableDeepCopy); err != nil {
			return fmt.Errorf("list the nodes: %w", err)
		}
		s.othersReadySince = nodes.AnyReadySince(all.Items)
	}
	return nil
}

func (r *reconciler) nodesToAvoid(ctx context.Context) ([]string, error) {
	var found corev1.NodeList
	if err := r.client.List(ctx, &found, client.MatchingFields{nodesToAvoid: "true"}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list the nodes to avoid: %w", err)
	}
	names := make([]string, len(found.Items))
	for i := range found.Items {
		names[i] = found.Items[i].Name
	}
	slices.Sort(names)
	return names, nil
}

// setOf returns the set that would replace a server, or nil. One that is being
// deleted would not, and may be about to leave the server an orphan.
func (r *reconciler) setOf(ctx context.Context, gs *agonesv1.GameServer) (*agonesv1.GameServerSet, error) {
	owner := census.SetOf(gs)
	if owner == nil {
		return nil, nil
	}
	var set agonesv1.GameServerSet
	switch err := r.client.Get(ctx, client.ObjectKey{Namespace: gs.Namespace, Name: owner.Name}, &set, client.UnsafeDisableDeepCopy); {
	case apierrors.IsNotFound(err), err == nil && (set.UID != owner.UID || set.DeletionTimestamp != nil):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("read GameServerSet %s/%s: %w", gs.Namespace, owner.Name, err)
	default:
		return &set, nil
	}
}

// podOf returns the Pod that a server owns, or nil. It must not be modified.
func (r *reconciler) podOf(ctx context.Context, from client.Reader, gs *agonesv1.GameServer) (*corev1.Pod, error) {
	var pod corev1.Pod
	switch err := from.Get(ctx, servers.Key(gs), &pod, client.UnsafeDisableDeepCopy); {
	case apierrors.IsNotFound(err), err == nil && (!metav1.IsControlledBy(&pod, gs) || pod.UID == r.notesOn(gs).discardedPod):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("read Pod %s: %w", servers.Key(gs), err)
	default:
		return &pod, nil
	}
}
