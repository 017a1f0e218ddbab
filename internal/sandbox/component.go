package sandbox

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/regatta-dev/regatta/internal/sandbox/internal/link"
	"github.com/regatta-dev/regatta/internal/sandbox/internal/logs"
	"github.com/regatta-dev/regatta/internal/sandbox/internal/ports"
	"github.com/regatta-dev/regatta/internal/sandbox/internal/proc"
)

// The purposes of components' addresses.
const (
	apiAddress     = "api"
	gossipAddress  = "gossip"
	httpAddress    = "http"
	peerAddress    = "peer"
	sidecarAddress = "sidecar"
)

var addressPlaceholder = regexp.MustCompile(`\{address:([\w-]+)\}`)

// component is one of the sandbox's long-running processes.
type component struct {
	sup       *supervisor
	name      string
	set       string // the name for it and its fellow replicas together, if any
	command   []string
	env       []string // besides the supervisor's
	launch    func(cmd *exec.Cmd, logFile string) (*proc.Group, error)
	addresses map[string]string
	ready     func(context.Context) error // nil if it is ready once it runs
	end       *link.End                   // nil if it has no link to cut or slow
	// restartsAlways has it started again whenever it ends unasked, as a Pod's container is.
	restartsAlways bool

	mu        sync.Mutex
	group     *proc.Group // its latest run
	served    *proc.Group // the latest run that has been ready
	killed    bool
	paused    bool
	backoff   backoff
	restartAt time.Time // while it backs off
	restarts  int
	panics    int
	lastExit  string
}

// newComponent gives each {address:NAME} in the command a free address.
func (s *supervisor) newComponent(name string, command ...string) *component {
	c := &component{sup: s, name: name, launch: proc.Start, addresses: map[string]string{}}
	for _, word := range command {
		c.command = append(c.command, addressPlaceholder.ReplaceAllStringFunc(word, func(placeholder string) string {
			return c.claimAddress(addressPlaceholder.FindStringSubmatch(placeholder)[1])
		}))
	}
	s.components = append(s.components, c)
	return c
}

// claimAddress returns the component's address for a purpose, which it claims at first use.
func (c *component) claimAddress(purpose string) string {
	if c.addresses[purpose] == "" {
		c.addresses[purpose] = c.sup.claim(ports.One).Address()
	}
	return c.addresses[purpose]
}

// start runs the component unless it is running, and waits until it is ready.
func (c *component) start(ctx context.Context) error {
	if err := c.setPaused(false); err != nil {
		return err
	}
	group, _, err := c.spawn(ctx, nil)
	if err != nil {
		return err
	}
	return c.await(ctx, group)
}

func startAll(ctx context.Context, components []*component) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, c := range components {
		group.Go(func() error { return c.start(ctx) })
	}
	return group.Wait()
}

// spawn returns the current run, which it starts if need be. If after is set,
// it starts one only to replace that run, and only if that was not killed.
func (c *component) spawn(ctx context.Context, after *proc.Group) (group *proc.Group, fresh bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.isRunning() || after != nil && (c.killed || c.group != after) {
		return c.group, false, nil
	}
	if err := c.sup.ctx.Err(); err != nil {
		return nil, false, err
	}
	for _, address := range c.addresses {
		if err := ports.Free(ctx, address); err != nil {
			return nil, false, fmt.Errorf("%s cannot start, because another program is using its address %s: stop that program, or run '%s' and '%s' for new ports",
				c.name, address, c.sup.CommandLine("down"), c.sup.CommandLine("up"))
		}
	}
	cmd := exec.Command(c.command[0], c.command[1:]...) //nolint:noctx // it outlives the request that starts it
	cmd.Env = append(os.Environ(), c.env...)
	if c.command[0] != c.sup.Regatta {
		cmd.Env = append(cmd.Env, "GOGC=200") // trades Kubernetes some memory for CPU, which is scarcer here
	}
	if group, err = c.launch(cmd, c.sup.logFile(c.name)); err != nil {
		return nil, false, fmt.Errorf("start %s: %w", c.name, err)
	}
	if c.group != nil && !c.killed {
		c.restarts++
	}
	if after == nil {
		c.backoff = backoff{} // as for a new Pod
	}
	c.group, c.killed, c.paused = group, false, false
	c.sup.background.Go(func() { c.watch(group) })
	return group, true, nil
}

func (c *component) await(ctx context.Context, group *proc.Group) error {
	if c.ready == nil {
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(group.Life(), cancel)()
	err := poll(ctx, c.ready)
	switch {
	case group.Life().Err() != nil:
		return c.failure(group.Wait().String() + " before it was ready")
	case err != nil:
		return c.failure(fmt.Sprintf("did not become ready (%v)", err))
	}
	c.mu.Lock()
	c.served = group
	c.mu.Unlock()
	return nil
}

func (c *component) failure(what string) error {
	return fmt.Errorf("%s %s. Its log ends:\n%sFor all of it: %s", c.name, what, logs.Last(c.sup.logFile(c.name), 5),
		c.sup.CommandLine("logs "+c.name))
}

// isRunning is called with mu held.
func (c *component) isRunning() bool { return c.group != nil && c.group.Life().Err() == nil }

// isServing reports whether a Service would send the component new connections.
func (c *component) isServing() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.isRunning() && c.served == c.group && !c.paused && !c.killed
}

// isReachable reports whether a component with links answers over them.
func (c *component) isReachable() bool {
	status := c.describe()
	return status.State == Running && !status.Cut
}

func (c *component) describe() Component {
	c.mu.Lock()
	defer c.mu.Unlock()
	status := Component{Name: c.name, State: Killed, Addresses: c.addresses, Restarts: c.restarts, LastExit: c.lastExit, Panics: c.panics}
	if c.end != nil {
		status.Cut, status.Delay = c.end.Shut(), Delay(c.end.Delay())
		if !status.Delay.makesLate() {
			status.Delay.LateBy = 0
		}
	}
	switch {
	case c.isRunning():
		status.State, status.PID = Running, c.group.PID()
		if c.paused {
			status.State = Paused
		}
	case c.killed, c.group == nil: // the latter has yet to start
	case c.restartsAlways:
		status.State, status.Detail = Restarting, "starts again in "+max(0, time.Until(c.restartAt)).Round(time.Second).String()
	default:
		status.State, status.Detail = Crashed, c.group.Wait().String()
	}
	return status
}

func (c *component) checkReady(ctx context.Context) error {
	_, err := c.get(ctx, "/ready")
	return err
}

// get reads a page of a hub's or an agent's plain HTTP port.
func (c *component) get(ctx context.Context, path string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+c.addresses[httpAddress]+path, nil)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("get %s: %s", request.URL, response.Status)
	}
	page, err := io.ReadAll(response.Body)
	return string(page), err
}
