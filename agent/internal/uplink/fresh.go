package uplink

import (
	"context"
	"time"

	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

const (
	// checkInterval is how long a change of the hub's CA, or of given files, can go unnoticed.
	checkInterval = 5 * time.Second
	// settle follows a new stream or certificate, before the hub is told of it.
	settle = 1100 * time.Millisecond
)

// keepFresh replaces the credential whenever that is due, until ctx ends.
func (k *keeper) keepFresh(ctx context.Context, hub string, cred *credential, renewed func(*credential)) {
	for pause, failures := min(settle, k.untilDue(cred)), 0; ; {
		sleep(ctx, pause)
		if ctx.Err() != nil {
			return
		}
		switch fresh, err := k.refresh(ctx, hub, cred); {
		case err != nil && ctx.Err() == nil:
			failures++
			pause = min(time.Second<<min(failures-1, 6), time.Minute)
			k.log.Warn("the cluster's certificate was not renewed", "expires", cred.pair.Leaf.NotAfter, "error", err)
		case fresh != nil:
			cred, pause, failures = fresh, settle, 0
			renewed(fresh)
		default:
			pause, failures = min(checkInterval, k.untilDue(cred)), 0
		}
	}
}

// refresh returns the credential that replaces cred, or nil if none does yet.
func (k *keeper) refresh(ctx context.Context, hub string, cred *credential) (*credential, error) {
	asked := k.untilDue(cred) > 0 && k.check(ctx, cred)
	if k.given.Dir != "" {
		fresh, err := k.given.read(k.cluster)
		if err != nil || fresh.same(cred) {
			return nil, err
		}
		k.log.Info("the cluster's certificate files have changed", "expires", fresh.pair.Leaf.NotAfter)
		return fresh, nil
	}
	if !asked && k.untilDue(cred) > 0 {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, keeperTimeout)
	defer cancel()
	return k.renew(ctx, hub, cred)
}

func (k *keeper) untilDue(cred *credential) time.Duration {
	if k.given.Dir != "" {
		return checkInterval
	}
	return time.Until(cred.renewAt)
}

// check shows the hub the credential in use, and reports whether the hub wants
// it renewed. A hub that does not answer, or is too old to, wants nothing.
func (k *keeper) check(ctx context.Context, cred *credential) bool {
	conn := k.forwarder.acquire()
	if conn == nil {
		return false
	}
	defer k.forwarder.release(conn)
	ctx, cancel := context.WithTimeout(ctx, min(keeperTimeout, k.untilDue(cred)))
	defer cancel()
	reply, err := uplinkv1.NewUplinkClient(conn).Check(ctx, &uplinkv1.CheckRequest{Trusted: cred.pins})
	if err != nil {
		k.log.Debug("the hub did not check the cluster's certificate", "error", err)
	}
	return reply.GetRenew()
}
