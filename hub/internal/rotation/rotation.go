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
	"go.etcd.io/etcd/client/v3/concurrency"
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

// Announcer keeps in etcd which CAs this replica has loaded.
type Announcer struct {
	Store     *store.Store
	Authority *textfile.Followed[pki.Authority]
	Replica   string
	Log       *slog.Logger
}

// Run announces until ctx ends.
func (a *Announcer) Run(ctx context.Context) {
	for {
		err := a.whileLeased(ctx)
		if !wait.Sleep(ctx, interval) {
			return
		}
		a.Log.Debug("announcing this replica's CA afresh", "error", err)
	}
}

func (a *Announcer) whileLeased(ctx context.Context) error {
	session, err := concurrency.NewSession(a.Store.Client, concurrency.WithTTL(leaseSeconds), concurrency.WithContext(ctx))
	if err != nil {
		return fmt.Errorf("take a lease: %w", err)
	}
	defer func() {
		session.Orphan()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_, _ = a.Store.Client.Revoke(ctx, session.Lease()) // else the lease runs out
	}()
	var announced *pki.Authority
	for tick := time.Tick(interval); ; {
		if authority := a.Authority.Get(); authority != announced {
			key := fmt.Sprintf("%s%x", prefix, session.Lease())
			value := store.Encode(announcementOf(a.Replica, authority))
			if _, err := a.Store.Client.Put(ctx, key, value, clientv3.WithLease(session.Lease())); err != nil {
				return fmt.Errorf("store the CA's pins: %w", err)
			}
			announced = authority
		}
		select {
		case <-session.Done(): // also closed once ctx ends
			return errors.New("the lease ended")
		case <-tick:
		}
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
