package api

import (
	"context"
	"fmt"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/regatta-dev/regatta/hub/internal/auth"
	"github.com/regatta-dev/regatta/hub/internal/history"
	"github.com/regatta-dev/regatta/hub/internal/pki"
	"github.com/regatta-dev/regatta/hub/internal/policystore"
	"github.com/regatta-dev/regatta/hub/internal/registry"
	"github.com/regatta-dev/regatta/hub/internal/rotation"
	"github.com/regatta-dev/regatta/hub/internal/server"
	"github.com/regatta-dev/regatta/hub/internal/store"
	"github.com/regatta-dev/regatta/internal/textfile"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

const (
	awayProblem = "etcd is away. Allocation goes on from memory, changes are refused, and a repeated request id may get a second server. " +
		"Check etcd's quorum, and the hub's log."
	cutOffProblem = "This hub replica cannot reach etcd, though others may. It refuses changes and requests that have an id, and serves the rest. " +
		"Check its network, and its log."
	fullProblem = "etcd is full. Allocation goes on, changes are refused, and new request ids are kept in memory only. " +
		"Compact and defragment an external etcd, and disarm its alarm; give an embedded one room on its disk."
	emptiedProblem = "etcd came back empty. Tokens, clusters, cordons and routes were written back from memory, but no GlobalFleet is placed. " +
		"Restore a backup, or apply your policy files."
	historyProblem = "The history of matches is unavailable: %s. Allocation goes on, and agents keep a backlog. Check the hub's log."
)

// Status returns the API that reports on the hub itself.
func Status(etcd *store.Store, policies *policystore.Store, h *history.History) server.Service {
	return server.Service{
		Desc: &hubv1.Status_ServiceDesc, Impl: &hubStatus{etcd: etcd, policies: policies, history: h},
		REST: hubv1.RegisterStatusHandler, Roles: map[string]auth.Role{"GetStatus": auth.View},
	}
}

type hubStatus struct {
	hubv1.UnimplementedStatusServer

	etcd     *store.Store
	policies *policystore.Store
	history  *history.History
}

func (s *hubStatus) GetStatus(context.Context, *hubv1.GetStatusRequest) (*hubv1.HubStatus, error) {
	health := s.etcd.Health()
	reply := &hubv1.HubStatus{EtcdSizeBytes: health.Size, EtcdQuotaBytes: health.Quota}
	switch health.State {
	case store.Up:
		reply.Etcd = "Up"
	case store.Full:
		reply.Etcd, reply.Problems = "Full", []string{fullProblem}
	case store.CutOff:
		reply.Etcd, reply.Problems = "CutOff", []string{cutOffProblem}
	case store.Unsure:
		reply.Etcd, reply.Problems = "Unsure", []string{cutOffProblem}
	case store.Away:
		reply.Etcd, reply.Problems = "Away", []string{awayProblem}
	}
	if at := s.policies.Snapshot().Emptied; !at.IsZero() {
		reply.EtcdEmptied, reply.Problems = timestamppb.New(at), append(reply.Problems, emptiedProblem)
	}
	addHistory(reply, s.history.Status())
	return reply, nil
}

func addHistory(reply *hubv1.HubStatus, status history.Status) {
	reply.History, reply.HistorySizeBytes, reply.HistoryMaxBytes = string(status.State), status.Bytes, status.MaxBytes
	if !status.Oldest.IsZero() {
		reply.HistorySince = timestamppb.New(status.Oldest)
	}
	switch status.State {
	case history.Up:
	case history.Off:
		reply.History = "None" // which may be its operator's choice, and so is no problem
	case history.Away, history.Full:
		reply.Problems = append(reply.Problems, fmt.Sprintf(historyProblem, status.Problem))
	}
}

// Authority returns the API that reports on the CA.
func Authority(a *textfile.Followed[pki.Authority], r *registry.Registry, etcd *store.Store) server.Service {
	return server.Service{
		Desc: &hubv1.Authority_ServiceDesc, Impl: &authority{authority: a, registry: r, etcd: etcd}, REST: hubv1.RegisterAuthorityHandler,
		Roles: map[string]auth.Role{"GetTrustBundle": auth.View, "GetRotation": auth.Admin},
	}
}

type authority struct {
	hubv1.UnimplementedAuthorityServer

	authority *textfile.Followed[pki.Authority]
	registry  *registry.Registry
	etcd      *store.Store
}

func (a *authority) GetTrustBundle(context.Context, *hubv1.GetTrustBundleRequest) (*hubv1.TrustBundle, error) {
	return &hubv1.TrustBundle{Pem: string(a.authority.Get().PEM())}, nil
}

func (a *authority) GetRotation(ctx context.Context, _ *hubv1.GetRotationRequest) (*hubv1.Rotation, error) {
	report, err := rotation.Report(ctx, a.etcd, a.authority.Get(), a.registry.Certificates())
	if err != nil {
		return nil, store.Unavailable("list the replicas", err)
	}
	return report, nil
}
