//go:build kubelet && linux

package node

import (
	"context"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"

	"go.etcd.io/etcd/client/pkg/v3/transport"

	"github.com/regatta-dev/regatta/test/internal/rig"
)

const hubEtcd = nodeIP + ":2479"

// addHubEtcd starts an etcd that asks for a client certificate, and stores one in the Secret "etcd".
func (c *cluster) addHubEtcd(t *testing.T) {
	server, client := newIdentity(t, pkix.Name{CommonName: "etcd"}, nodeIP), newIdentity(t, pkix.Name{CommonName: "hub"})
	startEtcd(c.owner, "hub-etcd", url.URL{Scheme: "https", Host: hubEtcd},
		transport.TLSInfo{CertFile: server.cert, KeyFile: server.key, TrustedCAFile: client.cert, ClientCertAuth: true})
	run(t, "kubectl", inHubNamespace, "create", "secret", "generic", "etcd",
		"--from-file=ca.crt="+server.cert, "--from-file=tls.crt="+client.cert, "--from-file=tls.key="+client.key)
}

// growHub follows docs/guides/high-availability.md.
func (c *cluster) growHub(t *testing.T) {
	c.addHubEtcd(t)
	match, address := c.fromArena(t, "under one replica")

	backup, err := rig.Output(exec.CommandContext(t.Context(), "kubectl", inHub("backup", "-")...))
	must(t, err)
	run(t, "helm", "uninstall", "regatta-hub", inHubNamespace)
	run(t, "kubectl", inHubNamespace, "wait", "--for=delete", "pod/regatta-hub-0", "--timeout="+rig.Timeout.String())
	run(t, "helm", "install", "regatta-hub", hubChart, inHubNamespace, "--values=test/node/testdata/hub.yaml", "--wait", "--timeout="+rig.Timeout.String(),
		"--set=replicas=3,etcd.endpoints={https://"+hubEtcd+"},etcd.tlsSecret=etcd")
	_, err = try(t, backup, "kubectl", inHub("restore", "-")...)
	must(t, err)

	// Only one replica holds the cluster's stream, and each must see it.
	for replica := range 3 {
		until(t, "kubectl", inHubNamespace, "exec", fmt.Sprint("regatta-hub-", replica), "--", "regatta", "allocate", "--fleet=arena", "--request-id=any", "--wait=30s")
	}
	if fleets := run(t, "kubectl", inHub("get", "globalfleets")...); !strings.Contains(fleets, "arena") || strings.Contains(fleets, "Diverged") {
		t.Errorf("after the restore, the hub has:\n%s", fleets)
	}
	c.await(t, match, "Allocated", "")
	say(t, address, "still there?")
}

func (c *cluster) upgradeReplicas(t *testing.T) {
	match := c.startMatch(t, c.game("replicas"))
	stop := keepCalling(t, map[string]func(context.Context) error{"allocation through the hub": c.joinThroughHub(t, match)})
	defer stop()
	run(t, "helm", "upgrade", "regatta-hub", hubChart, inHubNamespace, "--reset-then-reuse-values", "--set=image.tag=next")
	// The Pods alone would look upgraded while the last is gone and not yet made again.
	run(t, "kubectl", inHubNamespace, "rollout", "status", "statefulset/regatta-hub", "--timeout="+rig.Timeout.String())
	c.awaitOnlyImage(t, "regatta-hub", "regatta:next")
}

// rotateCA works from outside the cluster. Each step waits until every replica has read the
// one before from the Secret, and the last until the agent has a certificate of the new CA.
func (c *cluster) rotateCA(t *testing.T) {
	for name, content := range map[string]string{
		"ca.crt":         run(t, "kubectl", inHub("ca", "bundle")...),
		"operator.token": run(t, "kubectl", inHub("token", "create", "operator", "--role=admin")...),
		"regatta.yaml":   `{hubs: ["` + hubIP + `:443"], caFile: ca.crt, tokenFile: operator.token}`,
	} {
		must(t, os.WriteFile(statePath(name), []byte(content), 0o600))
	}
	t.Setenv("REGATTA_CONFIG", statePath("regatta.yaml"))
	const secret = "--secret=regatta-hub/regatta-hub-keys"

	until(t, "regatta", "get", "clusters") // another replica may not have the token yet
	run(t, "regatta", "ca", "rotate", "add", secret)
	rig.Eventually(t, func() error {
		if bundle := run(t, "regatta", "ca", "bundle"); strings.Count(bundle, "BEGIN CERTIFICATE") == 2 {
			return os.WriteFile(statePath("ca.crt"), []byte(bundle), 0o600)
		}
		return errors.New("the hub trusts one CA")
	})
	run(t, "regatta", "ca", "rotate", "switch", secret)
	run(t, "regatta", "ca", "rotate", "retire", secret)
	run(t, "regatta", "allocate", "--fleet=arena", "--wait="+rig.Timeout.String())
	if restarts := run(t, "kubectl", inHubNamespace, "get", "pods", "--output=jsonpath={..restartCount}"); strings.Trim(restarts, "0 ") != "" {
		t.Errorf("the hub's containers have restarted %s times", restarts)
	}
}
