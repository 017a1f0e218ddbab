//go:build kubelet && linux

package node

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/yaml"
)

const (
	agentChart = "deploy/charts/regatta-agent"
	hubChart   = "deploy/charts/regatta-hub"
)

func everyOption(chart string) string {
	return "--values=test/node/testdata/every-option-" + strings.TrimPrefix(chart, "deploy/charts/regatta-") + ".yaml"
}

func TestChartsRenderTheSameTwiceInAnyNamespace(t *testing.T) {
	for _, chart := range []string{agentChart, hubChart} {
		run(t, "helm", "lint", "--strict", chart)
		render := func() string { return run(t, "helm", "template", chart, "--namespace=elsewhere", everyOption(chart)) }
		first := render()
		if first != render() {
			t.Errorf("two renderings of %s differ", chart)
		}
		if strings.Contains(first, "regatta-system") {
			t.Errorf("%s names regatta-system in another namespace", chart)
		}
	}
}

func TestChartsPassOnlyFlagsThatExist(t *testing.T) {
	for chart, template := range map[string]string{agentChart: "deployment", hubChart: "statefulset"} {
		commands := 0
		rendered := run(t, "helm", "template", chart, everyOption(chart), "--show-only=templates/"+template+".yaml")
		for document := range strings.SplitSeq(rendered, "\n---\n") {
			var workload appsv1.Deployment // a StatefulSet has its template in the same place
			must(t, yaml.Unmarshal([]byte(document), &workload))
			for _, container := range append(workload.Spec.Template.Spec.InitContainers, workload.Spec.Template.Spec.Containers...) {
				run(t, "regatta", append(container.Args, "--help")...) // flags are parsed before the help is shown
				commands++
			}
		}
		if commands == 0 {
			t.Errorf("%s runs nothing", chart)
		}
	}
}

func TestChartsRefuseValuesThatWouldBeIgnored(t *testing.T) {
	for name, tc := range map[string]struct{ chart, set, want string }{
		"a misspelt name":            {agentChart, "hub.adresses={hub:443}", "adresses"},
		"a hub without its port":     {agentChart, "hub.addresses={hub.example.com}", "/hub/addresses/0"},
		"a token without a hub":      {agentChart, "hub.joinToken=secret", "need hub.addresses"},
		"namespaces without a hub":   {agentChart, "hub.namespaces={games}", "need hub.addresses"},
		"a port that cannot be":      {agentChart, "gameServers.maxPort=70000", "/gameServers/maxPort"},
		"names without an issuer":    {agentChart, "allocator.dnsNames={example.com}", "need certManager.enabled"},
		"a host with a port":         {hubChart, "hosts={hub.example.com:443}", "/hosts/0"},
		"etcd's keys without etcd":   {hubChart, "etcd.tlsSecret=etcd", "needs etcd.endpoints"},
		"etcd without TLS":           {hubChart, "etcd.endpoints={http://etcd:2379}", "etcd.allowPlaintext"},
		"pruning without a source":   {hubChart, "policies.prune=true", "needs policies.configMap"},
		"a certificate from nobody":  {hubChart, "certManager.enabled=true", "certManager.issuerRef"},
		"a key without the hub's CA": {agentChart, "hub.addresses={hub:443},hub.tlsSecret=key", "hub.caSecret"},
		"hubs with no common store":  {hubChart, "replicas=3", "needs etcd.endpoints"},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := try(t, "", "helm", "template", tc.chart, "--set", tc.set); err == nil || !strings.Contains(afterFirstLine(err.Error()), tc.want) {
				t.Errorf("got the error %v, want one that says %q", err, tc.want)
			}
		})
	}
}

// afterFirstLine drops the command from an error of try.
func afterFirstLine(text string) string {
	_, rest, _ := strings.Cut(text, "\n")
	return rest
}

func (c *cluster) acceptEveryOption(t *testing.T) {
	c.addNamespace(t, "dry-run", "restricted")
	for _, chart := range []string{agentChart, hubChart} {
		var builtIn []string
		for document := range strings.SplitSeq(run(t, "helm", "template", chart, "--namespace=dry-run", everyOption(chart)), "\n---\n") {
			if !strings.Contains(document, "apiVersion: cert-manager.io/") && !strings.Contains(document, "apiVersion: monitoring.coreos.com/") {
				builtIn = append(builtIn, document)
			}
		}
		_, err := try(t, strings.Join(builtIn, "\n---\n"), "kubectl", "create", "--dry-run=server", "--warnings-as-errors", "--filename=-")
		must(t, err)
	}
}
