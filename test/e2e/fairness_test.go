package e2e

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/regatta-dev/regatta/test/internal/rig"
)

func TestEveryCallerQueuesWhereItWouldOnARealCluster(t *testing.T) {
	t.Parallel()
	for caller, queue := range map[string]struct{ schema, level string }{
		"the agent":         {"regatta-agent", "regatta-agent"},
		"the agent's Lease": {"regatta-agent-lease", "leader-election"},
		"the administrator": {"global-default", "global-default"},
		"the nodes":         {"system-node-high", "node-high"},
		"the scheduler":     {"kube-scheduler", "workload-high"},
		"the controllers":   {"kube-system-service-accounts", "workload-high"},
	} {
		served := regexp.MustCompile(fmt.Sprintf(`apiserver_flowcontrol_dispatched_requests_total\{flow_schema=%q,priority_level=%q\} [1-9]`, queue.schema, queue.level))
		rig.Eventually(t, func() error {
			if !served.MatchString(sandbox.Cluster("eu").Kubectl(t, "get", "--raw=/metrics")) {
				return fmt.Errorf("no request of %s has passed through %+v", caller, queue)
			}
			return nil
		})
	}
}
