package sandbox

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/yaml"

	"github.com/regatta-dev/regatta/internal/sandbox/internal/link"
	"github.com/regatta-dev/regatta/internal/sandbox/internal/ports"
)

// hubs is the hub's replicas and their databases.
type hubs struct {
	sup      *supervisor
	dir      string // the first replica's data, with the keys of all
	etcd     *hubEtcd
	history  *hubHistory // nil without PostgreSQL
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
	if s.runsPostgres() {
		if h.history, err = newHubHistory(s); err != nil {
			return nil, fmt.Errorf("set up PostgreSQL: %w", err)
		}
	}
	var addresses []string
	for n := range s.Hubs {
		replica := h.newReplica(n + 1)
		h.replicas = append(h.replicas, replica)
		addresses = append(addresses, replica.addresses[apiAddress])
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

func (h *hubs) newReplica(n int) *component {
	end, client := new(link.End), h.etcd.client
	members := h.sup.links(end, h.etcd.members)
	command := []string{
		h.sup.Regatta, "hub", "--listen={address:api}", "--http-listen={address:http}", "--data-dir=" + h.dataDir(n),
		"--etcd-endpoints=https://" + strings.Join(members, ",https://"),
		"--etcd-ca-file=" + client.CAFile, "--etcd-cert-file=" + client.CertFile, "--etcd-key-file=" + client.KeyFile,
	}
	if h.sup.Hubs > 1 {
		command = append(command, "--replica-name="+hubName(n), "--gossip-listen={address:gossip}")
	}
	replica := h.sup.newComponent(hubName(n), slices.Concat(command, h.sup.HubArgs)...)
	replica.end, replica.ready = end, replica.checkReady
	if h.history != nil {
		replica.env = []string{"REGATTA_HISTORY_URL=" + h.history.urlFor(end)} // any user can read a command line
	}
	return replica
}

func (h *hubs) start(ctx context.Context) error {
	databases, starting := errgroup.WithContext(ctx)
	databases.Go(func() error { return h.etcd.start(starting, h.etcd.members) })
	if h.history != nil {
		databases.Go(func() error { return h.history.create(starting) })
	}
	if err := databases.Wait(); err != nil {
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

func (h *hubs) dataDir(n int) string {
	if n == 1 {
		return h.dir
	}
	return h.sup.path(dataDir, hubName(n))
}

// shareKeys links the first replica's files into the others' folders, as if all mounted one Secret.
func (h *hubs) shareKeys() error {
	files, err := os.ReadDir(h.dir)
	if err != nil {
		return err
	}
	files = slices.DeleteFunc(files, os.DirEntry.IsDir)
	for n := 2; n <= len(h.replicas); n++ {
		if err := os.Mkdir(h.dataDir(n), 0o700); err != nil {
			return err
		}
		for _, file := range files {
			if err := os.Symlink(filepath.Join(h.dir, file.Name()), filepath.Join(h.dataDir(n), file.Name())); err != nil {
				return err
			}
		}
	}
	return nil
}

// introduce has the replicas reach each other through relays, so that a cut parts them too.
func (h *hubs) introduce() error {
	if len(h.replicas) == 1 {
		return nil
	}
	var peers []string
	for _, replica := range h.replicas {
		api := h.sup.openRelay(replica.name, anyPort, routeAmong(h.replicas, replica, apiAddress))
		gossip, err := h.relayGossip(replica)
		if err != nil {
			return fmt.Errorf("relay the gossip of %s: %w", replica.name, err)
		}
		replica.addFlags("--advertise="+api, "--gossip-advertise="+gossip)
		peers = append(peers, gossip)
	}
	for _, replica := range h.replicas {
		replica.addFlags("--peers=" + strings.Join(peers, ","))
	}
	return nil
}

// addFlags puts them before the user's, which thus win.
func (c *component) addFlags(flags ...string) {
	const programAndCommand = 2
	c.command = slices.Insert(c.command, programAndCommand, flags...)
}

// relayGossip opens one port for both of the protocols that gossip uses.
func (h *hubs) relayGossip(to *component) (string, error) {
	s := h.sup
	address := s.openRelay(to.name, s.claim(ports.One).Address(), routeAmong(h.replicas, to, gossipAddress))
	if address == "" {
		return "", context.Cause(s.ctx)
	}
	socket, err := new(net.ListenConfig).ListenPacket(s.ctx, "udp", address)
	if err != nil {
		return "", err
	}
	from := func(sender net.Addr) *link.End {
		return endOf(h.replicas, func(c *component) bool { return c.addresses[gossipAddress] == sender.String() })
	}
	s.background.Go(func() { link.UDPBetween(s.ctx, socket, to.addresses[gossipAddress], from, to.end) })
	return address, nil
}
