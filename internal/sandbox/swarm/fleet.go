package swarm

import (
	"encoding/json"
	"errors"
	"fmt"

	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

const (
	labelFleet            = "agones.dev/fleet"
	annotationAllocatedAt = "regatta.dev/allocated-at"
	// handMadeMax is the autoscaler's maximum for the fleets that a cluster starts with.
	handMadeMax = 10_000
	// maxPlayers is the capacity of each server's list of players.
	maxPlayers = 10
)

type fleetKey struct{ namespace, name string }

// size is a Buffer autoscaler's.
type size struct{ buffer, min, max int32 }

// fleet is a Fleet that is always at the size that its autoscaler wants.
type fleet struct {
	fleetKey

	labels    map[string]string // its template's; replaced, never edited
	size      size
	allocated int32
	unsent    bool

	// The placement that it holds, and what is wrong with the last one sent.
	policyUID, revision string
	problem             *uplinkv1.PlacementProblem
}

func (f *fleet) ready() int32 {
	return max(min(max(f.allocated+f.size.buffer, f.size.min), f.size.max)-f.allocated, 0)
}

func (f *fleet) matches(labels map[string]string) bool {
	for key, value := range labels {
		if own, ok := f.labels[key]; (!ok || own != value) && (key != labelFleet || value != f.name) {
			return false
		}
	}
	return true
}

func (f *fleet) addTo(message *uplinkv1.AgentMessage) {
	f.unsent = false
	ready, allocated := f.ready(), f.allocated
	players := int64(allocated) * maxPlayers
	message.Fleets = append(message.Fleets, &hubv1.FleetCounts{
		Namespace: f.namespace, Name: f.name, Replicas: ready + allocated,
		Counts:    &hubv1.Counts{Ready: ready, Allocated: allocated},
		Revisions: []*hubv1.Revision{{Name: f.name + "-1", Labels: f.labels, Ready: ready, Allocated: allocated}},
		Lists: map[string]*hubv1.Totals{
			"players": {Count: players, Capacity: int64(ready)*maxPlayers + players, AllocatedCount: players, AllocatedCapacity: players},
		},
		Autoscaler: &hubv1.Autoscaler{Min: f.size.min, Max: f.size.max, Buffer: f.size.buffer},
	})
	if f.revision != "" || f.problem != nil {
		message.Placements = append(message.Placements, &uplinkv1.PlacementStatus{
			Namespace: f.namespace, Name: f.name, PolicyUid: f.policyUID, Revision: f.revision, Problem: f.problem,
			Replicas: ready + allocated, Ready: ready, InUse: allocated, Updated: ready + allocated,
		})
	}
}

func (f *fleet) place(p *uplinkv1.Placement) {
	refuse := func(reason, message string) {
		f.problem = &uplinkv1.PlacementProblem{Revision: p.GetRevision(), Reason: reason, Message: message}
	}
	switch labels, size, err := readPlacement(p); {
	case p.GetRevision() == f.revision:
	case p.GetReplaces() != f.revision:
		refuse("RevisionMismatch", "this cluster holds another revision")
	case f.revision == "" && f.size.max > 0 && !p.GetAdoptExisting():
		refuse("FleetExists", "this cluster has a Fleet of that name")
	case err != nil:
		refuse("Invalid", err.Error())
	default:
		f.labels, f.size = labels, size
		f.policyUID, f.revision, f.problem = p.GetPolicyUid(), p.GetRevision(), nil
	}
}

// readPlacement returns the template's labels and the size.
func readPlacement(p *uplinkv1.Placement) (map[string]string, size, error) {
	if p.GetAction() != uplinkv1.Placement_ACTION_PLACE {
		return nil, size{}, errors.New("a simulated cluster does not remove fleets")
	}
	var spec struct {
		Replicas int32
		Template struct {
			Metadata struct{ Labels map[string]string }
		}
	}
	if err := json.Unmarshal(p.GetFleetSpec(), &spec); err != nil {
		return nil, size{}, fmt.Errorf("read the Fleet: %w", err)
	}
	if len(p.GetAutoscalerSpec()) == 0 {
		return spec.Template.Metadata.Labels, size{min: spec.Replicas, max: spec.Replicas}, nil
	}
	var autoscaler struct {
		Policy struct {
			Buffer *struct{ BufferSize, MinReplicas, MaxReplicas int32 }
		}
	}
	if json.Unmarshal(p.GetAutoscalerSpec(), &autoscaler) != nil || autoscaler.Policy.Buffer == nil {
		return nil, size{}, errors.New("a simulated cluster takes neither schedules nor a buffer in percent")
	}
	b := autoscaler.Policy.Buffer
	return spec.Template.Metadata.Labels, size{buffer: b.BufferSize, min: b.MinReplicas, max: b.MaxReplicas}, nil
}
