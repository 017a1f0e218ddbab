// Package rotation follows a rotation of the CA through the replicas and clusters.
package rotation

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"

	"github.com/regatta-dev/regatta/hub/internal/pki"
	"github.com/regatta-dev/regatta/hub/internal/store"
)

const (
	prefix = "authorities/"
	// leaseSeconds is how long a killed replica holds up a rotation.
	leaseSeconds = 10
	interval     = 500 * time.Millisecond
)

// held is the stored form of what one running replica has loaded.
type held struct {
	Replica string    `json:"replica"`
	Signer  string    `json:"signer"`
	Expires time.Time `json:"expires"`
	Trusted []string  `json:"trusted"`
}

func heldBy(replica string, authority *pki.Authority) held {
	return held{Replica: replica, Signer: pki.Pin(authority.Signer()), Expires: authority.Signer().NotAfter, Trusted: authority.Pins()}
}

// Announcer keeps in etcd which CAs this replica has loaded.
type Announcer struct {
	Store     *store.Store
	Authority *pki.Followed[pki.Authority]
	Replica   string
	Log       *slog.Logger
}

// Run announces until ctx ends.
func (a *Announcer) Run(ctx context.Context) {
	for {
		err := a.whileLeased(ctx)
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval):
			a.Log.Debug("announcing this replica's CA afresh", "error", err)
		}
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
			if _, err := a.Store.Client.Put(ctx, key, store.Encode(heldBy(a.Replica, authority)), clientv3.WithLease(session.Lease())); err != nil {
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
