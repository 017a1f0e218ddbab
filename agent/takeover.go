package agent

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/regatta-dev/regatta/agent/internal/takeover"
)

// checkTakeover reads a cluster, and returns its findings in the order in which to deal with them.
func checkTakeover(ctx context.Context, kube *rest.Config) ([]takeover.Finding, error) {
	scheme, err := newScheme()
	if err != nil {
		return nil, err
	}
	reader, err := client.New(kube, client.Options{Scheme: scheme})
	if err != nil {
		return nil, fmt.Errorf("make a client for the cluster: %w", err)
	}
	snapshot, err := takeover.Read(ctx, reader)
	if err != nil {
		return nil, err
	}
	return snapshot.Findings(), nil
}

// refuseAgones keeps two control planes from giving out the same ports and servers.
func (a *agent) refuseAgones(ctx context.Context) error {
	if a.cfg.IgnoreAgones {
		return nil
	}
	running, err := takeover.RunningAgones(ctx, a.direct)
	if err != nil || len(running) == 0 {
		return err
	}
	return fmt.Errorf("the cluster still runs Agones (%s); see 'regatta migrate check', or pass --ignore-agones if these Pods are something else",
		strings.Join(running, ", "))
}
