package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/url"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/regatta-dev/regatta/agent/internal/admission"
	"github.com/regatta-dev/regatta/agent/internal/allocator"
	"github.com/regatta-dev/regatta/agent/internal/election"
	"github.com/regatta-dev/regatta/agent/internal/ports"
	"github.com/regatta-dev/regatta/internal/tracing"
	"github.com/regatta-dev/regatta/internal/wait"
)

// setUpPause is the time between tries of a set-up that waits for the API server.
const setUpPause = time.Second

// process is what lasts from one agent to the next. An agent leads for one term at most,
// since all that a leader remembers is suspect once another may have led. The process
// then sets up a new one, where an exit would wait out the kubelet's back-off.
type process struct {
	cfg     config
	log     *slog.Logger
	tracer  *tracing.Tracer
	limits  admission.Limits
	sockets sockets
	probes  probes
	// leftovers are the one thing that a leader knows which another's leading cannot make untrue.
	leftovers allocator.Leftovers
}

// run runs an agent until ctx ends. It waits out any trouble with the API server,
// and returns an error only for what waiting cannot mend, such as a bad setting.
func run(ctx context.Context, cfg config, log *slog.Logger) error {
	if err := cfg.validatePlaintext(); err != nil {
		return err
	}
	ranges, err := ports.ParseRanges(ports.Range{Min: cfg.MinPort, Max: cfg.MaxPort}, cfg.PortRanges)
	if err != nil {
		return err
	}
	ctrl.SetLogger(logr.FromSlogHandler(log.Handler()))
	klog.SetLogger(logr.FromSlogHandler(log.Handler()))
	p := &process{
		cfg:     cfg,
		log:     log,
		tracer:  tracing.New(ctx, tracing.Service{Name: "regatta-agent", Instance: cfg.ReplicaName}, log),
		limits:  admission.Limits{PortRanges: ranges, MaxListItems: cfg.MaxListItems},
		sockets: sockets{},
	}
	defer p.tracer.Close()
	defer p.sockets.close()
	p.cfg.ReplicaName = cmp.Or(cfg.ReplicaName, rand.Text())
	stopProbes, err := p.serveProbes(ctx)
	if err != nil {
		return err
	}
	defer stopProbes()
	return p.keepAgent(ctx)
}

func (p *process) keepAgent(ctx context.Context) error {
	for complaint := ""; ctx.Err() == nil; {
		switch err := p.runAgent(ctx); {
		case errors.Is(err, election.ErrLost):
			complaint = ""
			p.probes.explain("starting afresh, having lost the leader's lease")
		case isAPIServerError(err):
			p.sockets.close() // nobody will accept for now, and a refusal sends callers elsewhere
			p.probes.explain("waiting for the API server: " + err.Error())
			if ctx.Err() == nil && err.Error() != complaint {
				complaint = err.Error()
				p.log.Warn("waiting for the API server", "error", err)
			}
			wait.Sleep(ctx, setUpPause)
		default:
			return err
		}
	}
	return nil
}

// isAPIServerError reports whether a call to the API server failed. A refusal counts: one
// that has just started knows neither its roles nor its custom resources yet.
func isAPIServerError(err error) bool {
	_, unreached := errors.AsType[*url.Error](err)
	_, refused := errors.AsType[*apierrors.StatusError](err)
	read, broken := errors.AsType[*net.OpError](err)
	cutShort := broken && read.Op == "read" || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, context.DeadlineExceeded)
	return unreached || refused || cutShort || meta.IsNoMatchError(err)
}
