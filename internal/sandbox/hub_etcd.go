package sandbox

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509/pkix"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/regatta-dev/regatta/internal/sandbox/internal/etcd"
	"github.com/regatta-dev/regatta/internal/sandbox/internal/link"
	"github.com/regatta-dev/regatta/internal/sandbox/internal/pki"
	"github.com/regatta-dev/regatta/internal/wait"
)

const (
	// etcdName is that of a lone member, and of several together.
	etcdName = "etcd"
	// etcdRetention is what the manual advises for an external etcd.
	etcdRetention = "5m"
	// etcdProbeTimeout bounds a question to a member, which has no answer while it lacks a majority.
	etcdProbeTimeout = 2 * time.Second
)

// hubEtcd is the etcd that the hubs share. Each member is a process.
type hubEtcd struct {
	sup            *supervisor
	server, client pki.Identity
	members        []*component
	peerLinks      map[*component]string // where the other members reach each

	mu sync.Mutex // locked throughout a start or a wipe
	// absent has the members that have lost their data while others kept theirs.
	absent map[*component]absence
}

type absence int

const (
	present   absence = iota
	wiped             // the others still count its vote
	forgotten         // they no longer do
)

func (s *Sandbox) hubEtcdDir() string { return s.path(dataDir, "hub-etcd") }

func (s *Sandbox) etcdConfigFile(member string) string {
	return filepath.Join(s.hubEtcdDir(), member+".json")
}

// ServeEtcd is the life of a member of the hub's etcd, a process that the
// supervisor starts. It is not to be called in any other way.
func (s *Sandbox) ServeEtcd(ctx context.Context, member string) error {
	data, err := os.ReadFile(s.etcdConfigFile(member))
	if err != nil {
		return err
	}
	var config etcd.Config
	if err := json.Unmarshal(data, &config); err != nil {
		return fmt.Errorf("read the configuration of %s: %w", member, err)
	}
	return etcd.Serve(ctx, config)
}

func newHubEtcd(s *supervisor) (*hubEtcd, error) {
	dir := s.hubEtcdDir()
	if err := pki.Issue(dir, pkix.Name{CommonName: "server"}, pkix.Name{CommonName: "client"}); err != nil {
		return nil, err
	}
	e := &hubEtcd{
		sup: s, server: pki.IdentityIn(dir, "server"), client: pki.IdentityIn(dir, "client"),
		peerLinks: map[*component]string{}, absent: map[*component]absence{},
	}
	if s.EtcdMembers <= 1 {
		e.addMember(etcdName, apiAddress)
		return e, nil
	}
	for n := range s.EtcdMembers {
		e.addMember(fmt.Sprint(etcdName, "-", n+1), apiAddress, peerAddress)
	}
	for _, member := range e.members {
		e.peerLinks[member] = s.openRelay(member.name, anyPort, routeAmong(e.members, member, peerAddress))
	}
	return e, nil
}

func (e *hubEtcd) addMember(name string, purposes ...string) {
	member := e.sup.newComponent(name, e.sup.Regatta, "sandbox", "etcd", "--dir="+e.sup.dir, name)
	for _, purpose := range purposes {
		member.claimAddress(purpose)
	}
	member.set, member.end = etcdName, new(link.End)
	member.ready = func(ctx context.Context) error { return e.checkMember(ctx, member) }
	e.members = append(e.members, member)
}

func (e *hubEtcd) dataDir(member *component) string {
	if len(e.members) == 1 {
		return e.sup.hubEtcdDir()
	}
	return filepath.Join(e.sup.hubEtcdDir(), member.name)
}

// dataOf is the folder that etcd makes in a member's data folder.
func (e *hubEtcd) dataOf(member *component) string { return filepath.Join(e.dataDir(member), "member") }

// membersThatAre is called with mu held, as are all that read absent.
func (e *hubEtcd) membersThatAre(kinds ...absence) []*component {
	return slices.DeleteFunc(slices.Clone(e.members), func(m *component) bool { return !slices.Contains(kinds, e.absent[m]) })
}

func (e *hubEtcd) isMajority(votes int) bool { return 2*votes > len(e.membersThatAre(present, wiped)) }

// start runs members, and waits until each serves, unless it has no majority with which to.
func (e *hubEtcd) start(ctx context.Context, members []*component) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	var whole, empty []*component
	for _, member := range members {
		if e.absent[member] != present {
			empty = append(empty, member)
			continue
		}
		whole = append(whole, member)
		// All are under way before any is waited for, since each needs the others.
		if err := e.launch(ctx, member, etcd.Found); err != nil {
			return err
		}
	}
	if err := startAll(ctx, whole); err != nil {
		return err
	}
	for _, member := range empty {
		if err := e.rejoin(ctx, member); err != nil {
			return fmt.Errorf("%s has been wiped, and cannot rejoin: %w", member.name, err)
		}
	}
	return nil
}

func (e *hubEtcd) launch(ctx context.Context, member *component, entry etcd.Entry) error {
	if err := member.setPaused(false); err != nil || member.describe().State == Running {
		return err
	}
	config := etcd.Config{DataDir: e.dataDir(member), Address: member.addresses[apiAddress], Identity: e.server, Retention: etcdRetention}
	if len(e.members) > 1 {
		config.Peering = &etcd.Peering{
			Name: member.name, Listen: member.addresses[peerAddress], Members: map[string]string{}, Entry: entry,
		}
		for _, m := range e.membersThatAre(present, wiped) {
			config.Peering.Members[m.name] = e.peerLinks[m]
		}
	}
	data, err := json.Marshal(config)
	if err != nil {
		return err
	}
	if err := os.WriteFile(e.sup.etcdConfigFile(member.name), data, 0o600); err != nil {
		return err
	}
	_, _, err = member.spawn(ctx, nil)
	return err
}

// checkMember passes when a member serves, or has no majority with which to.
func (e *hubEtcd) checkMember(ctx context.Context, member *component) error {
	votes := 0
	for _, m := range e.members {
		if m == member || e.absent[m] == present && m.isReachable() && member.isReachable() {
			votes++
		}
	}
	if !e.isMajority(votes) {
		return nil
	}
	config, err := e.client.TLS()
	if err != nil {
		return err
	}
	// etcd holds handshakes back until it serves.
	ctx, cancel := context.WithTimeout(ctx, etcdProbeTimeout)
	defer cancel()
	connection, err := (&tls.Dialer{Config: config}).DialContext(ctx, "tcp", member.addresses[apiAddress])
	if err != nil {
		return err
	}
	return connection.Close()
}

// wipe kills members and erases their data. When none has any left, they found a new cluster.
func (e *hubEtcd) wipe(members []*component) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, member := range members {
		member.kill()
	}
	var errs []error
	for _, member := range members {
		errs = append(errs, os.RemoveAll(e.dataOf(member)))
		if e.absent[member] == present {
			e.absent[member] = wiped
		}
	}
	if !slices.ContainsFunc(e.members, func(m *component) bool { _, err := os.Stat(e.dataOf(m)); return err == nil }) {
		clear(e.absent)
	}
	return errors.Join(errs...)
}

// rejoin has a wiped member copy the data of the others. It gives up as soon as
// one of them is lost, because that one cannot be started meanwhile.
func (e *hubEtcd) rejoin(ctx context.Context, member *component) error {
	if member.end.Shut() {
		return errors.New("it is cut off: heal it first")
	}
	others := e.membersThatAre(present)
	if err := checkReachable(others); err != nil {
		return err
	}
	if !e.isMajority(len(others)) {
		if err := e.rebuildFrom(ctx, others[0]); err != nil {
			return err
		}
	}
	e.absent[member] = wiped
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	e.sup.background.Go(func() {
		for checkReachable(others) == nil && wait.Sleep(ctx, pollPeriod) {
			continue
		}
		cancel()
	})
	err := e.join(ctx, member, others)
	if err = cmp.Or(checkReachable(others), err); err != nil {
		member.kill()
		return errors.Join(err, os.RemoveAll(e.dataOf(member)))
	}
	e.absent[member] = present
	return nil
}

func checkReachable(members []*component) error {
	for _, member := range members {
		if !member.isReachable() {
			return fmt.Errorf("it needs %s, which is down, paused or cut off: undo that first", member.name)
		}
	}
	return nil
}

func (e *hubEtcd) join(ctx context.Context, member *component, others []*component) error {
	var addresses []string
	for _, other := range others {
		addresses = append(addresses, other.addresses[apiAddress])
	}
	err := poll(ctx, func(ctx context.Context) error {
		return etcd.Readmit(ctx, e.client, e.peerLinks[member], addresses)
	})
	if err != nil {
		return err
	}
	if err := e.launch(ctx, member, etcd.Join); err != nil {
		return err
	}
	return member.start(ctx)
}

// rebuildFrom is etcd's recovery from the loss of a majority: the survivor becomes a cluster of one.
func (e *hubEtcd) rebuildFrom(ctx context.Context, survivor *component) error {
	survivor.stop(ctx)
	for _, member := range e.membersThatAre(wiped) {
		e.absent[member] = forgotten
	}
	if err := e.launch(ctx, survivor, etcd.Alone); err != nil {
		return err
	}
	return survivor.start(ctx)
}

// describeRoles says of each of several members whether it leads, if it answers.
func (e *hubEtcd) describeRoles(ctx context.Context, components []Component) {
	if len(e.members) == 1 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, etcdProbeTimeout)
	defer cancel()
	var asking sync.WaitGroup
	defer asking.Wait()
	for i, c := range components {
		if c.State == Running && slices.ContainsFunc(e.members, func(m *component) bool { return m.name == c.Name }) {
			asking.Go(func() { components[i].Detail, _ = etcd.Role(ctx, e.client, c.Addresses[apiAddress]) })
		}
	}
}
