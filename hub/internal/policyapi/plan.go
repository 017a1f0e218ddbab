package policyapi

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/regatta-dev/regatta/hub/internal/auth"
	"github.com/regatta-dev/regatta/hub/internal/placement"
	"github.com/regatta-dev/regatta/hub/internal/policies"
	"github.com/regatta-dev/regatta/hub/internal/view"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

// Plan says what Apply would do, and changes nothing.
func (s *Service) Plan(ctx context.Context, req *hubv1.PlanRequest) (*hubv1.PlanResponse, error) {
	set, err := load(req.GetFiles())
	if err != nil {
		return nil, err
	}
	caller := auth.CallerOf(ctx)
	for id := range idsOf(set) {
		if id.kind == policies.KindCluster {
			continue
		}
		if err := caller.Require(auth.View, id.Namespace); err != nil {
			return nil, err
		}
	}
	return plan(s.world(), set, req, func(namespace string) bool { return caller.Can(auth.View, namespace) })
}

// PlanOffline plans with no hub: the clusters are those that the files describe,
// all up and idle, and the policies in force are those of before, which may be empty.
func PlanOffline(before []*hubv1.PolicyFile, req *hubv1.PlanRequest) (*hubv1.PlanResponse, error) {
	set, err := load(req.GetFiles())
	if err != nil {
		return nil, err
	}
	var inForce policies.Set
	if len(before) > 0 {
		if inForce, err = load(before); err != nil {
			return nil, err
		}
	}
	if len(inForce.Clusters)+len(set.Clusters) == 0 && len(set.GlobalFleets) > 0 {
		return nil, status.Error(codes.InvalidArgument,
			"an offline plan knows only the clusters in its files: add a file of Cluster documents")
	}
	if len(inForce.Clusters) == 0 && len(inForce.GlobalFleets) > 0 {
		inForce.Clusters = set.Clusters // its fleets must have run somewhere
	}

	e := edit{World: placement.World{Now: time.Now(), Policies: new(placement.Policies).Clone(), Clusters: allUp(inForce.Clusters)}}
	if req.GetAt() != nil {
		e.Now = req.GetAt().AsTime()
	}
	e.apply(inForce, byUser)
	for key := range e.Policies.Fleets {
		e.Policies.Placements[key] = placement.Decide(e.World, key, rand.Text)
	}
	e.Clusters = allUp(slices.Concat(inForce.Clusters, set.Clusters))
	return plan(e.World, set, req, func(string) bool { return true })
}

func allUp(described []*policies.Cluster) []*view.Cluster {
	byName := map[string]*view.Cluster{}
	for _, cluster := range described {
		byName[cluster.Metadata.Name] = &view.Cluster{Name: cluster.Metadata.Name, Up: true}
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b *view.Cluster) int { return cmp.Compare(a.Name, b.Name) })
}

func plan(now placement.World, set policies.Set, req *hubv1.PlanRequest, canSee func(namespace string) bool) (*hubv1.PlanResponse, error) {
	if req.GetAt() != nil {
		now.Now = req.GetAt().AsTime()
	}
	cluster := req.GetCluster()
	if cluster != "" && !slices.ContainsFunc(now.Clusters, func(c *view.Cluster) bool { return c.Name == cluster }) {
		return nil, status.Errorf(codes.NotFound, "no cluster named %.63q", cluster)
	}
	e := edit{World: now}
	e.Policies = now.Policies.Clone()
	e.apply(set, byUser)

	reply, inFiles := &hubv1.PlanResponse{Changes: e.changes}, idsOf(set)
	for _, key := range e.Policies.Fleets.Keys() {
		_, asked := inFiles[fleetID(key)]
		if !asked && (len(set.Clusters) == 0 || !canSee(key.Namespace) || now.Gone(key)) {
			continue
		}
		fleet := placement.Plan(e.World, key)
		if !asked && proto.Equal(fleet, placement.Plan(now, key)) {
			continue
		}
		manifests, err := placement.Manifests(e.World, key, cluster)
		if err != nil {
			return nil, status.Error(codes.Internal, err.Error())
		}
		reply.Fleets = append(reply.Fleets, fleet)
		reply.Manifests = append(reply.Manifests, manifests...)
	}
	return reply, nil
}
