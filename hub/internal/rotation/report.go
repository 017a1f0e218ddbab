package rotation

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/regatta-dev/regatta/hub/internal/pki"
	"github.com/regatta-dev/regatta/hub/internal/registry"
	"github.com/regatta-dev/regatta/hub/internal/store"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

// Report says who holds which CA, measured against this replica's.
func Report(ctx context.Context, etcd *store.Store, authority *pki.Authority, clusters map[string]registry.Certificate) (*hubv1.Rotation, error) {
	announced, err := etcd.List(ctx, prefix)
	if err != nil {
		return nil, err
	}
	replicas := make([]held, len(announced.Entries))
	for i, entry := range announced.Entries {
		if err := json.Unmarshal(entry.Value, &replicas[i]); err != nil {
			return nil, fmt.Errorf("read %s%s: %w", prefix, entry.Key, err)
		}
	}
	return describe(authority.NextStep(), heldBy("", authority), replicas, clusters), nil
}

func describe(next pki.Step, ours held, replicas []held, clusters map[string]registry.Certificate) *hubv1.Rotation {
	report := &hubv1.Rotation{NextStep: string(next), Trusted: ours.Trusted, Signer: ours.Signer}
	slices.SortFunc(replicas, func(a, b held) int { return cmp.Compare(a.Replica, b.Replica) })
	for _, replica := range replicas {
		holder := &hubv1.Rotation_Holder{Kind: "replica", Name: replica.Replica, Issuer: replica.Signer, Expires: timestamppb.New(replica.Expires)}
		if replica.Signer != ours.Signer || !slices.Equal(replica.Trusted, ours.Trusted) {
			holder.Behind = "its ca.crt or ca.key differs"
		}
		report.Holders = append(report.Holders, holder)
	}
	for _, name := range slices.Sorted(maps.Keys(clusters)) {
		cert := clusters[name]
		holder := &hubv1.Rotation_Holder{Kind: "cluster", Name: name, Issuer: cert.Issuer}
		if !cert.Expires.IsZero() {
			holder.Expires = timestamppb.New(cert.Expires)
		}
		// Until the old CA is retired, the hub shows each agent the one that it knows.
		if next == pki.Retire {
			holder.Behind = behind(cert, ours.Signer)
		}
		report.Holders = append(report.Holders, holder)
	}
	return report
}

func behind(cert registry.Certificate, signer string) string {
	switch {
	case cert.Given && !slices.Contains(cert.Trusted, signer):
		return "its --hub-ca-file lacks the new CA"
	case !cert.Given && cert.Issuer != signer:
		return "it has no certificate from the new CA yet"
	}
	return ""
}
