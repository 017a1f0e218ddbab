// Package rotation reports how far a rotation of the CA has spread. Each replica
// announces in etcd what it has loaded; the registry knows what each cluster has.
package rotation

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/regatta-dev/regatta/hub/internal/pki"
	"github.com/regatta-dev/regatta/hub/internal/registry"
	"github.com/regatta-dev/regatta/hub/internal/store"
	"github.com/regatta-dev/regatta/internal/textfile"
	"github.com/regatta-dev/regatta/internal/wait"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

const (
	prefix = "authorities/"
	// leaseSeconds is how long a killed replica holds up a rotation.
	leaseSeconds = 10
	interval     = 500 * time.Millisecond
)

// announcement is the stored form of what one running replica has loaded.
type announcement struct {
	Replica string    `json:"replica"`
	Signer  string    `json:"signer"`
	Expires time.Time `json:"expires"`
	Trusted []string  `json:"trusted"`
}

func announcementOf(replica string, authority *pki.Authority) announcement {
	signer := authority.Signer()
	return announcement{Replica: replica, Signer: pki.Pin(signer), Expires: signer.NotAfter, Trusted: authority.Pins()}
}

// Announce keeps in etcd which CAs the named replica has loaded, until ctx ends.
func Announce(ctx context.Context, etcd *store.Store, authority *textfile.Followed[pki.Authority], replica string, log *slog.Logger) {
	announce := func(ctx context.Context, lease clientv3.LeaseID) error {
		var announced *pki.Authority
		for ctx.Err() == nil {
			if loaded := authority.Get(); loaded != announced {
				key, value := fmt.Sprintf("%s%x", prefix, lease), store.Encode(announcementOf(replica, loaded))
				if _, err := etcd.Client.Put(ctx, key, value, clientv3.WithLease(lease)); err != nil {
					return fmt.Errorf("store the CA's pins: %w", err)
				}
				announced = loaded
			}
			wait.Sleep(ctx, interval)
		}
		return errors.New("the lease ended")
	}
	for {
		err := etcd.WithLease(ctx, leaseSeconds, announce)
		if !wait.Sleep(ctx, interval) {
			return
		}
		log.Debug("announcing this replica's CA afresh", "error", err)
	}
}

// Report says who holds which CA, measured against this replica's.
func Report(
	ctx context.Context, etcd *store.Store, authority *pki.Authority, clusters map[string]registry.Certificate,
) (*hubv1.Rotation, error) {
	announced, err := etcd.List(ctx, prefix)
	if err != nil {
		return nil, err
	}
	replicas := make([]announcement, len(announced.Entries))
	for i, entry := range announced.Entries {
		if err := json.Unmarshal(entry.Value, &replicas[i]); err != nil {
			return nil, fmt.Errorf("read %s%s: %w", prefix, entry.Key, err)
		}
	}
	return describe(authority.NextStep(), announcementOf("", authority), replicas, clusters), nil
}

func describe(next pki.Step, ours announcement, replicas []announcement, clusters map[string]registry.Certificate) *hubv1.Rotation {
	report := &hubv1.Rotation{NextStep: string(next), Trusted: ours.Trusted, Signer: ours.Signer}
	slices.SortFunc(replicas, func(a, b announcement) int { return cmp.Compare(a.Replica, b.Replica) })
	for _, replica := range replicas {
		holder := &hubv1.Rotation_Holder{
			Kind: "replica", Name: replica.Replica, Issuer: replica.Signer, Expires: timestamppb.New(replica.Expires),
		}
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
		if next == pki.StepRetire {
			holder.Behind = behind(cert, ours.Signer)
		}
		report.Holders = append(report.Holders, holder)
	}
	return report
}

// behind says why a cluster still needs the old CA, or "".
func behind(cert registry.Certificate, signer string) string {
	switch {
	case cert.Given && !slices.Contains(cert.Trusted, signer):
		return "its --hub-ca-file lacks the new CA"
	case !cert.Given && cert.Issuer != signer:
		return "it has no certificate from the new CA yet"
	}
	return ""
}
