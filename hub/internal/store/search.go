package store

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/regatta-dev/regatta/internal/wait"
)

const (
	// probeInterval is how often the member in use must show that it has a quorum.
	probeInterval = 250 * time.Millisecond
	// searchInterval is how long a probe may take before more are sent, to every endpoint.
	searchInterval = 500 * time.Millisecond
	// maxHeadStart is the most that a member which is known to be far away gets instead.
	maxHeadStart = 2 * time.Second
	// minCandidates is how many new connections are tried at a time. One endpoint
	// may be a load balancer, which can lead to the silent member again.
	minCandidates = 3
)

// answer is the outcome of one probe.
type answer struct {
	from *member
	term uint64
	took time.Duration
	err  error
}

// follow keeps the route on a member that has a quorum, until ctx ends.
func (m *members) follow(ctx context.Context) {
	for headStart := searchInterval; ; {
		found := m.search(ctx, headStart)
		if found.err != nil {
			return
		}
		if r := m.route.Load(); found.from != r.member || found.term != r.term {
			m.use(found.from, found.term)
		}
		headStart = min(max(2*found.took, searchInterval), maxHeadStart)
		if !wait.Sleep(ctx, probeInterval) {
			return
		}
	}
}

// search probes the member in use, and after its head start the others too. It
// returns the first to answer, and fails only when ctx ends.
func (m *members) search(ctx context.Context, headStart time.Duration) answer {
	var probes sync.WaitGroup
	defer probes.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	current, answers := m.route.Load().member, make(chan answer)
	ask := func(candidate *member) {
		a := probe(ctx, candidate)
		select {
		case answers <- a:
			if a.err == nil {
				return // the search ends with it
			}
		case <-ctx.Done():
		}
		if candidate != current {
			_ = candidate.close()
		}
	}

	probes.Go(func() { ask(current) })
	cause := errors.New("no member answers")
	interval, next := headStart, time.After(headStart)
	for {
		select {
		case <-ctx.Done():
			return answer{err: ctx.Err()}
		case a := <-answers:
			if a.err == nil {
				m.health.answered()
				return a
			}
			cause = a.err
		case <-next:
			// The wait counts, not the clock's time: a pause of this process says nothing about etcd.
			m.health.waited(interval, cause)
			interval, next = searchInterval, time.After(searchInterval)
			probes.Go(func() { ask(current) })
			for _, endpoint := range m.candidates() {
				if candidate, err := m.dial(endpoint); err != nil {
					cause = err
				} else {
					probes.Go(func() { ask(candidate) })
				}
			}
		}
	}
}

func (m *members) candidates() (endpoints []string) {
	for len(m.endpoints) > 0 && len(endpoints) < minCandidates {
		endpoints = append(endpoints, m.endpoints...)
	}
	return endpoints
}

// probe makes the smallest read that needs a quorum.
func probe(ctx context.Context, to *member) answer {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	started := time.Now()
	reply, err := etcdserverpb.NewKVClient(to.conn).Range(ctx, &etcdserverpb.RangeRequest{Key: []byte(root + formatKey), CountOnly: true})
	return answer{from: to, term: reply.GetHeader().GetRaftTerm(), took: time.Since(started), err: err}
}

// dialer returns what makes a new connection to an external etcd. That does not wait for the member.
func dialer(cfg Config) (func(endpoint string) (*member, error), error) {
	var security *tls.Config
	if cfg.CAFile != "" || cfg.CertFile != "" || cfg.KeyFile != "" {
		files := transport.TLSInfo{TrustedCAFile: cfg.CAFile, CertFile: cfg.CertFile, KeyFile: cfg.KeyFile}
		var err error
		if security, err = files.ClientConfig(); err != nil {
			return nil, fmt.Errorf("read the certificates for etcd: %w", err)
		}
	}
	return func(endpoint string) (*member, error) {
		config := clientv3.Config{Endpoints: []string{endpoint}, TLS: security, Logger: zap.NewNop()}
		if !strings.HasPrefix(endpoint, "unix:") && !strings.HasPrefix(endpoint, "unixs:") {
			config.DialOptions = []grpc.DialOption{grpc.WithContextDialer(dialAnyAddress)}
		}
		client, err := clientv3.New(config)
		if err != nil {
			return nil, fmt.Errorf("connect to etcd at %s: %w", endpoint, err)
		}
		return &member{endpoint: endpoint, conn: client.ActiveConnection(), close: client.Close}, nil
	}, nil
}

// dialAnyAddress tries a name's addresses in random order. One name may stand for
// all members, and the kernel of a frozen one still accepts connections.
func dialAnyAddress(ctx context.Context, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	ips, failures := net.DefaultResolver.LookupHost(ctx, host)
	for _, i := range rand.Perm(len(ips)) {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(ips[i], port))
		if err == nil {
			return conn, nil
		}
		failures = errors.Join(failures, err)
	}
	return nil, failures
}
