package sandbox

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/regatta-dev/regatta/internal/sandbox/internal/link"
)

// hubs is the hub's replicas and their etcd.
type hubs struct {
	sup      *supervisor
	dir      string // the first replica's data, with the keys of all
	etcd     *hubEtcd
	replicas []*component
	started  chan struct{} // closed when all of them first are ready
}

func hubName(n int) string { return fmt.Sprint("hub-", n) }

func (h *hubs) caFile() string    { return filepath.Join(h.dir, "ca.crt") }
func (h *hubs) tokenFile() string { return filepath.Join(h.dir, "admin.token") }

func newHubs(s *supervisor) (*hubs, error) {
	store, err := newHubEtcd(s)
	if err != nil {
		return nil, err
	}
	h := &hubs{sup: s, dir: s.path(dataDir, "hub"), etcd: store, started: make(chan struct{})}
	var addresses []string
	for n := range s.Hubs {
		replica, err := h.newReplica(n + 1)
		if err != nil {
			return nil, err
		}
		h.replicas, addresses = append(h.replicas, replica), append(addresses, replica.addresses[apiAddress])
	}
	if err := h.introduce(); err != nil {
		return nil, err
	}
	config, err := yaml.Marshal(struct {
		Hubs      []string `json:"hubs"`
		CAFile    string   `json:"caFile"`
		TokenFile string   `json:"tokenFile"`
	}{addresses, h.caFile(), h.tokenFile()})
	if err != nil {
		return nil, err
	}
	return h, os.WriteFile(s.path(cliConfig), config, 0o600)
}

func (h *hubs) newReplica(n int) (*component, error) {
	end, client := new(link.End), h.etcd.client
	members, err := h.sup.links(end, h.etcd.members)
	if err != nil {
		return nil, err
	}
	command := []string{
		h.sup.Regatta, "hub", "--listen={address:api}", "--http-listen={address:http}", "--data-dir=" + h.dataDir(n),
		"--etcd-endpoints=https://" + strings.Join(members, ",https://"),
		"--etcd-ca-file=" + client.CAFile, "--etcd-cert-file=" + client.CertFile, "--etcd-key-file=" + client.KeyFile,
	}
	if h.sup.Hubs > 1 {
		command = append(command, "--replica-name="+hubName(n), "--gossip-listen={address:gossip}")
	}
	replica, err := h.sup.newComponent(hubName(n), slices.Concat(command, h.sup.HubArgs)...)
	replica.end, replica.ready = end, replica.checkReady
	return replica, err
}

func (h *hubs) start(ctx context.Context) error {
	if err := h.etcd.start(ctx, h.etcd.members); err != nil {
		return err
	}
	// The first replica makes the keys that the others read.
	if err := h.replicas[0].start(ctx); err != nil {
		return err
	}
	if err := h.shareKeys(); err != nil {
		return fmt.Errorf("share the hub's keys: %w", err)
	}
	if err := startAll(ctx, h.replicas[1:]); err != nil {
		return err
	}
	var policies strings.Builder
	for _, c := range h.sup.clusters {
		fmt.Fprintf(&policies, "---\n{apiVersion: regatta.dev/v1, kind: Cluster, metadata: {name: %q, labels: {region: %q}}}\n",
			c.name, c.region)
	}
	if _, err := h.cli(ctx, policies.String(), "apply", "-f", "-"); err != nil {
		return err
	}
	h.sup.progress("The hub is up at %s", h.replicas[0].addresses[apiAddress])
	close(h.started)
	return nil
}

// invite leaves a join token where the cluster's agent will look for it.
func (h *hubs) invite(ctx context.Context, c *cluster) error {
	select {
	case <-h.started:
	case <-ctx.Done():
		return ctx.Err()
	}
	token, err := h.cli(ctx, "", "token", "create", "--join", c.name)
	if err != nil {
		return err
	}
	return os.WriteFile(c.joinTokenFile(), token, 0o600)
}

// cli sets the hub up with the commands that an operator would use.
func (h *hubs) cli(ctx context.Context, input string, args ...string) ([]byte, error) {
	var complaint strings.Builder
	cmd := exec.CommandContext(ctx, h.sup.Regatta, args...)
	cmd.Env = append(os.Environ(), "REGATTA_CONFIG="+h.sup.path(cliConfig))
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &complaint
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("regatta %s: %w: %s", strings.Join(args, " "), err, strings.TrimSpace(complaint.String()))
	}
	return output, nil
}

// checkJoined passes once every replica knows that the cluster is up.
func (h *hubs) checkJoined(ctx context.Context, cluster string) error {
	up := fmt.Sprintf("regatta_cluster_up{clustername=%q} 1", cluster)
	for _, replica := range h.replicas {
		metrics, err := replica.get(ctx, "/metrics")
		if err != nil {
			return err
		}
		if !strings.Contains(metrics, up) {
			return fmt.Errorf("%s does not hear from %s", replica.name, cluster)
		}
	}
	return nil
}
