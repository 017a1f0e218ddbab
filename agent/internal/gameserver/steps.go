package gameserver

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
	"github.com/regatta-dev/regatta/agent/internal/matchlog"
	"github.com/regatta-dev/regatta/agent/internal/ports"
)

const (
	// portGambles bounds the moves of a server to ports that are merely different.
	portGambles = 3
	// portRecheck is how often a server that no node has ports for looks for others.
	portRecheck = 2 * time.Second
)

// carryOut follows a plan, and returns when to look at the server again.
func (r *reconciler) carryOut(ctx context.Context, s snapshot, p plan) (recheckAt time.Time, err error) {
	if s.server, err = r.store(ctx, s.server, p); err != nil {
		return time.Time{}, err
	}
	var retryAt time.Time
	switch p.step {
	case stepNone:
		err = r.refreshCA(ctx, s.pod)
	case stepAssignPorts:
		err = r.assignPorts(ctx, s)
	case stepCreatePod:
		retryAt, err = r.createPod(ctx, s)
	case stepMovePorts:
		retryAt, err = s.now.Add(portRecheck), r.movePorts(ctx, s)
	case stepDiscardPod:
		err = r.discardPod(ctx, s)
	case stepDeletePod:
		err = r.stopPod(ctx, s)
	case stepDeleteServer:
		if err = r.Store.Delete(ctx, s.server); err == nil {
			r.Events.Normal(s.server, string(agonesv1.StateShutdown), matchlog.Explain("Deletion started", s.server))
		}
	}
	p.due(retryAt, s.now)
	return p.recheckAt, err
}

// store writes what a plan wants, and only then records its events.
func (r *reconciler) store(ctx context.Context, seen *agonesv1.GameServer, p plan) (*agonesv1.GameServer, error) {
	stored, err := r.Store.Update(ctx, seen, p.want)
	if err != nil {
		return nil, err
	}
	for _, e := range p.events {
		if e.warning {
			r.Events.Warning(stored, e.reason, e.message)
		} else {
			r.Events.Normal(stored, e.reason, e.message)
		}
	}
	return stored, nil
}

func (r *reconciler) assignPorts(ctx context.Context, s snapshot) error {
	p := plan{want: s.server.DeepCopy()}
	if draw, err := r.Ports.Assign(defaultedPorts(s.server)); err != nil {
		p.refuse(err, s.now)
	} else {
		defer draw.Release()
		p.want.Spec.Ports = draw.Ports
		p.events = []event{{reason: string(agonesv1.StatePortAllocation), message: "Port allocated"}}
		p.enterUnlessRequested(agonesv1.StateCreating)
	}
	_, err := r.store(ctx, s.server, p)
	return err
}

func (r *reconciler) createPod(ctx context.Context, s snapshot) (retryAt time.Time, err error) {
	pod := buildPod(s.server, r.Sidecar)
	avoid(pod, s.nodesToAvoid)
	outcome := r.client.Create(ctx, pod)
	if apierrors.IsAlreadyExists(outcome) {
		// It is ours if an earlier attempt went through unanswered.
		pod, err := r.podOf(ctx, r.live, s.server)
		if err != nil {
			return time.Time{}, err
		}
		if pod != nil {
			outcome = nil
		}
	}
	notes := r.notesOn(s.server)
	notes.podCreated = outcome == nil
	if notes.podCreated {
		notes.cacheDueAt = time.Now().Add(cacheRecheck)
	}
	p := afterPodCreation(s.server, outcome, s.now)
	_, err = r.store(ctx, s.server, p)
	return p.recheckAt, err
}

// movePorts gives a server that no node has ports for other ports, and so another Pod.
func (r *reconciler) movePorts(ctx context.Context, s snapshot) error {
	notes, given := r.notesOn(s.server), defaultedPorts(s.server)
	if ports.Pending(given) {
		return r.discardPod(ctx, s) // with no Pod, the server is given ports afresh
	}
	draw, moved := r.Ports.Move(given, notes.portMoves < portGambles)
	defer draw.Release()
	if !moved {
		return nil
	}
	if err := r.discardPod(ctx, s); err != nil {
		return err
	}
	notes.portMoves++
	want := s.server.DeepCopy()
	want.Spec.Ports = draw.Ports
	_, err := r.Store.Update(ctx, s.server, want)
	return err
}

// discardPod deletes a Pod that has no node, and so goes at once, to make way for another.
func (r *reconciler) discardPod(ctx context.Context, s snapshot) error {
	// The version guards against a Pod that has just found a node.
	if err := r.deletePod(ctx, s.pod, client.Preconditions{UID: &s.pod.UID, ResourceVersion: &s.pod.ResourceVersion}); err != nil {
		return err
	}
	notes := r.notesOn(s.server)
	notes.podCreated, notes.discardedPod = false, s.pod.UID
	return nil
}

// stopPod deletes the Pod of a deleted server, once, however long the cache takes to show that.
func (r *reconciler) stopPod(ctx context.Context, s snapshot) error {
	notes := r.notesOn(s.server)
	if notes.stoppedPod == s.pod.UID {
		return nil
	}
	if err := r.deletePod(ctx, s.pod, client.Preconditions{UID: &s.pod.UID}); err != nil {
		return err
	}
	if s.pod.Labels[agonesv1.LabelRole] == agonesv1.RoleGameServer {
		notes.stoppedPod = s.pod.UID
	}
	r.Events.Normal(s.server, string(s.server.Status.State), "Deleting Pod "+s.pod.Name)
	return nil
}

func (r *reconciler) deletePod(ctx context.Context, pod *corev1.Pod, guard client.Preconditions) error {
	if err := r.client.Delete(ctx, pod.DeepCopy(), guard); err != nil {
		return fmt.Errorf("delete Pod %s/%s: %w", pod.Namespace, pod.Name, err)
	}
	return nil
}

// refreshCA hands a running sidecar the agent's new CA.
func (r *reconciler) refreshCA(ctx context.Context, pod *corev1.Pod) error {
	if pod == nil || !HasOwnSidecar(pod) || pod.Annotations[annotationCA] == string(r.Sidecar.AgentCA()) {
		return nil
	}
	want := pod.DeepCopy()
	want.Annotations[annotationCA] = string(r.Sidecar.AgentCA())
	if err := r.client.Patch(ctx, want, client.MergeFrom(pod)); err != nil {
		return fmt.Errorf("give Pod %s/%s the agent's CA: %w", pod.Namespace, pod.Name, err)
	}
	return nil
}
