package sandbox

import (
	"context"
	"crypto/x509/pkix"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/regatta-dev/regatta/internal/sandbox/internal/etcd"
	"github.com/regatta-dev/regatta/internal/sandbox/internal/pki"
	"github.com/regatta-dev/regatta/internal/sandbox/internal/ports"
	"github.com/regatta-dev/regatta/internal/sandbox/internal/proc"
	"github.com/regatta-dev/regatta/internal/wait"
)

// startTimeout is generous because a loaded machine is slow, not broken.
const startTimeout = 5 * time.Minute

// supervisor owns a running sandbox. Its fields are fixed once assemble has returned.
type supervisor struct {
	*Sandbox
	plan
	log        *slog.Logger
	ctx        context.Context // the sandbox's life
	end        context.CancelCauseFunc
	background sync.WaitGroup // ends with ctx
	claims     []io.Closer

	storage    Storage // the clusters'
	hubs       *hubs   // nil if there are none
	clusters   []*cluster
	components []*component

	reportMu sync.Mutex
	report   *json.Encoder
}

// Supervise is the life of the background process that Up starts, which gets
// its plan on standard input. It is not to be called in any other way.
func (s *Sandbox) Supervise(ctx context.Context, log *slog.Logger) error {
	mark, err := s.mark()
	if err != nil || !slices.Contains(os.Environ(), mark) {
		return errors.New("only 'regatta sandbox up' starts a supervisor")
	}
	lock, report := proc.Inherit(lockFD, "lock"), proc.Inherit(progressFD, "progress")
	defer lock.Close()
	defer report.Close()
	sup := &supervisor{Sandbox: s, log: log, report: json.NewEncoder(report)}
	if err := json.NewDecoder(os.Stdin).Decode(&sup.plan); err != nil {
		return fmt.Errorf("read the plan: %w", err)
	}
	sup.ctx, sup.end = context.WithCancelCause(ctx)
	if err := sup.start(); err != nil {
		sup.tell(step{Message: err.Error(), Failed: true})
		sup.end(err)
	} else {
		sup.tell(step{Ready: true})
	}
	<-sup.ctx.Done()
	log.Info("stopping", "why", context.Cause(sup.ctx))
	if sup.hubs != nil && sup.hubs.history != nil {
		sup.hubs.history.shutDown(ctx)
	}
	for _, c := range sup.components {
		c.kill()
	}
	sup.background.Wait()
	for _, claim := range sup.claims {
		claim.Close()
	}
	if err := sweep(context.WithoutCancel(ctx), mark); err != nil {
		return err
	}
	if cause := context.Cause(sup.ctx); !errors.Is(cause, errUnwanted) && ctx.Err() == nil {
		return cause
	}
	return s.removeState()
}

// errUnwanted ends a sandbox with nothing wrong.
var errUnwanted = errors.New("the sandbox is no longer wanted")

func (s *supervisor) start() error {
	s.background.Go(s.watchForOrphaning)
	if err := s.assemble(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(s.ctx, startTimeout)
	defer cancel()
	s.progress("Starting %s", s.summary())
	group, ctx := errgroup.WithContext(ctx)
	if s.hubs != nil {
		group.Go(func() error { return s.hubs.start(ctx) })
	}
	for _, c := range s.clusters {
		group.Go(func() error { return c.start(ctx) })
	}
	if err := group.Wait(); err != nil {
		return errors.Join(context.Cause(s.ctx), err)
	}
	return s.serveControl()
}

// assemble decides every address, certificate and argument before anything runs.
func (s *supervisor) assemble() error {
	err := errors.Join(os.Symlink(s.Kubernetes.Kubectl, s.path(binDir, "kubectl")), os.Symlink(s.Regatta, s.path(binDir, "regatta")))
	if err != nil {
		return err
	}
	if s.storage, err = s.serveClusterStorage(); err != nil {
		return err
	}
	if s.Hubs > 0 {
		if s.hubs, err = newHubs(s); err != nil {
			return err
		}
	}
	for _, entry := range s.Clusters {
		c, err := newCluster(s, entry)
		if err != nil {
			return fmt.Errorf("set up cluster %s: %w", entry, err)
		}
		s.clusters = append(s.clusters, c)
	}
	if err := context.Cause(s.ctx); err != nil {
		return err // from claim or openRelay
	}
	config := clientcmdapi.NewConfig()
	for _, c := range s.clusters {
		c.addContext(config, c.credentials(adminUser))
	}
	return clientcmd.WriteToFile(*config, s.path(kubeconfig))
}

func storageAt(address string, client pki.Identity) Storage {
	return Storage{Address: address, CAFile: client.CAFile, CertFile: client.CertFile, KeyFile: client.KeyFile}
}

// serveClusterStorage runs one etcd for all API servers, each under its own prefix.
func (s *supervisor) serveClusterStorage() (Storage, error) {
	dir, address := s.path(dataDir, "clusters-etcd"), s.claim(ports.One).Address()
	if err := pki.Issue(dir, pkix.Name{CommonName: "server"}, pkix.Name{CommonName: "client"}); err != nil {
		return Storage{}, err
	}
	s.run("the clusters' etcd", func(ctx context.Context) error {
		return etcd.Serve(ctx, etcd.Config{
			DataDir: dir, Address: address, Identity: pki.IdentityIn(dir, "server"), NoSync: true, QuotaBytes: 8 << 30,
		})
	})
	return storageAt(address, pki.IdentityIn(dir, "client")), nil
}

// run gives a task to the background. The sandbox cannot do without any of them.
func (s *supervisor) run(name string, task func(context.Context) error) {
	s.background.Go(func() {
		if err := task(s.ctx); err != nil && s.ctx.Err() == nil {
			s.end(fmt.Errorf("%s: %w", name, err))
		}
	})
}

// claim keeps ports for the sandbox's life, so that a killed component finds its own again.
// If none are free it ends the sandbox, which assemble then reports.
func (s *supervisor) claim(find func(context.Context) (ports.Claim, error)) ports.Claim {
	claim, err := find(s.ctx)
	if err != nil {
		s.end(err)
		return ports.Claim{}
	}
	s.claims = append(s.claims, claim)
	return claim
}

// watchForOrphaning ends a sandbox that nobody is left to stop: its owner has
// ended, or the folder through which Down would find it has been removed.
func (s *supervisor) watchForOrphaning() {
	owner := proc.Identity(s.OwnerPID)
	for wait.Sleep(s.ctx, 500*time.Millisecond) {
		if s.OwnerPID != 0 && (owner == "" || proc.Identity(s.OwnerPID) != owner) {
			s.end(fmt.Errorf("%w: its owner, process %d, has ended", errUnwanted, s.OwnerPID))
		}
		if mark, err := s.mark(); errors.Is(err, fs.ErrNotExist) || err == nil && !slices.Contains(os.Environ(), mark) {
			s.end(errors.New("the sandbox's folder has been removed"))
		}
	}
}

func (s *supervisor) summary() string {
	hubs := fmt.Sprintf("%d hubs", s.Hubs)
	if s.Hubs <= 1 {
		hubs = []string{"no hub", "a hub"}[s.Hubs]
	}
	return fmt.Sprintf("%s, and Kubernetes with %s nodes for %s", hubs, s.Nodes, strings.Join(s.clusterNames(), ", "))
}

func (s *supervisor) clusterNames() (names []string) {
	for _, c := range s.clusters {
		names = append(names, c.name)
	}
	return names
}

func (s *supervisor) progress(format string, args ...any) {
	s.tell(step{Message: fmt.Sprintf(format, args...)})
}

// tell ends the sandbox if Up is no longer there to hear: nobody would know that it runs.
func (s *supervisor) tell(next step) {
	s.reportMu.Lock()
	defer s.reportMu.Unlock()
	if err := s.report.Encode(next); err != nil {
		s.end(fmt.Errorf("%w: 'regatta sandbox up' has ended", errUnwanted))
	}
}
