package enrol

import (
	"context"
	"fmt"
	"time"

	"github.com/regatta-dev/regatta/internal/wait"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

const (
	// checkInterval is how long a change of the hub's CA, or of given files, can go unnoticed.
	checkInterval = 5 * time.Second
	// firstCheck is the time from a new stream or certificate until the hub is shown it.
	firstCheck = 1100 * time.Millisecond
)

// Connection is a connection to the hub that can change its credential.
type Connection interface {
	// Use has later calls made with cred.
	Use(hub string, cred *Credential)
	Check(context.Context, *uplinkv1.CheckRequest) (*uplinkv1.CheckResponse, error)
}

// KeepFresh gives conn a new credential whenever one is due, until ctx ends.
func (e *Enroller) KeepFresh(ctx context.Context, hub string, cred *Credential, conn Connection) {
	retries := wait.Backoff(time.Second, time.Minute)
	for pause := min(firstCheck, e.untilDue(cred)); wait.Sleep(ctx, pause); {
		fresh, err := e.refresh(ctx, hub, cred, conn)
		if err != nil && ctx.Err() == nil {
			e.opts.Log.Warn("the cluster's certificate was not renewed", "expires", cred.pair.Leaf.NotAfter, "error", err)
			pause = retries.NextBackOff()
			continue
		}
		retries.Reset()
		pause = min(checkInterval, e.untilDue(cred))
		if fresh != nil {
			cred = fresh
			conn.Use(hub, cred)
			pause = firstCheck
		}
	}
}

// refresh returns the credential that replaces cred, or nil if none does yet.
func (e *Enroller) refresh(ctx context.Context, hub string, cred *Credential, conn Connection) (*Credential, error) {
	asked := e.untilDue(cred) > 0 && e.check(ctx, cred, conn)
	if e.opts.Given.Dir != "" {
		fresh, err := e.opts.Given.read(e.opts.Cluster)
		if err != nil || fresh.same(cred) {
			return nil, err
		}
		e.opts.Log.Info("the cluster's certificate files have changed", "expires", fresh.pair.Leaf.NotAfter)
		return fresh, nil
	}
	if !asked && e.untilDue(cred) > 0 {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return e.renew(ctx, hub, cred)
}

func (e *Enroller) untilDue(cred *Credential) time.Duration {
	if e.opts.Given.Dir != "" {
		return checkInterval
	}
	return time.Until(cred.renewAt)
}

// check shows the hub the credential in use, and reports whether the hub wants
// it renewed. A hub that does not answer, or is too old to, wants nothing.
func (e *Enroller) check(ctx context.Context, cred *Credential, conn Connection) bool {
	ctx, cancel := context.WithTimeout(ctx, min(callTimeout, e.untilDue(cred)))
	defer cancel()
	reply, err := conn.Check(ctx, &uplinkv1.CheckRequest{Trusted: cred.pins})
	if err != nil {
		e.opts.Log.Debug("the hub did not check the cluster's certificate", "error", err)
	}
	return reply.GetRenew()
}

func (e *Enroller) renew(ctx context.Context, hub string, cred *Credential) (*Credential, error) {
	conn, err := cred.Dial(hub)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	issued, err := uplinkv1.NewUplinkClient(conn).Renew(ctx, &uplinkv1.RenewRequest{})
	e.refused = conn.Refused(err)
	if err != nil {
		return nil, fmt.Errorf("renew the cluster's certificate: %w", err)
	}
	secret, err := e.read(ctx)
	if err != nil {
		return nil, err
	}
	return e.store(ctx, secret, issued)
}
