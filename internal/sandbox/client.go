package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/regatta-dev/regatta/internal/sandbox/internal/proc"
)

// The states of a Component.
const (
	Running = "running"
	Paused  = "paused"
	Killed  = "killed"  // by Kill, Stop or Wipe
	Crashed = "crashed" // by itself, or by a signal from outside
	// Restarting is an agent that has ended unasked, and backs off.
	Restarting = "restarting"
)

// Status describes a running sandbox.
type Status struct {
	Dir        string      `json:"dir"`
	Kubeconfig string      `json:"kubeconfig"`
	Clusters   []string    `json:"clusters"`
	Components []Component `json:"components"`
	// Storage is the etcd of all clusters, which keeps each under /NAME/registry and takes no faults.
	Storage Storage `json:"storage"`
	// HubStorage is the first member of the hubs' etcd. Its files are good for the others too.
	HubStorage Storage `json:"hubStorage,omitzero"`
	// HistoryURL leads straight to the hubs' PostgreSQL, if they have one, whatever is cut.
	HistoryURL string `json:"historyURL,omitempty"`
	// How to call the hubs, if there are any.
	CLIConfig string `json:"cliConfig,omitempty"`
	CAFile    string `json:"caFile,omitempty"`
	TokenFile string `json:"tokenFile,omitempty"`
}

// Storage is how to reach an etcd.
type Storage struct {
	Address  string `json:"address"`
	CAFile   string `json:"caFile"`
	CertFile string `json:"certFile"`
	KeyFile  string `json:"keyFile"`
}

// Component is a process or a node.
type Component struct {
	Name      string            `json:"name"`
	State     string            `json:"state"`
	Cut       bool              `json:"cut,omitempty"`
	Delay     Delay             `json:"delay,omitzero"`
	PID       int               `json:"pid,omitempty"`
	Addresses map[string]string `json:"addresses,omitempty"` // by purpose: api, http, sidecar…
	Detail    string            `json:"detail,omitempty"`
	// Restarts counts the runs that followed an end which no fault had asked for, and LastExit describes the latest such end.
	Restarts int    `json:"restarts,omitempty"`
	LastExit string `json:"lastExit,omitempty"`
	// Panics counts the runs that ended as Go ends a panic.
	Panics int `json:"panics,omitempty"`
}

// Component finds one by name.
func (s *Status) Component(name string) (Component, bool) {
	i := slices.IndexFunc(s.Components, func(c Component) bool { return c.Name == name })
	if i < 0 {
		return Component{}, false
	}
	return s.Components[i], true
}

// Fault is something done to a component.
type Fault string

// The faults, and their cures.
const (
	Kill   Fault = "kill"   // end it at once, as a power cut would
	Stop   Fault = "stop"   // ask it to end, and wait until it has
	Wipe   Fault = "wipe"   // kill the hub's etcd or a member of it, and erase its data
	Start  Fault = "start"  // start it again, and wait until it is ready
	Cut    Fault = "cut"    // hold its traffic, and tell nobody
	Heal   Fault = "heal"   // let its traffic pass again
	Pause  Fault = "pause"  // freeze it, with its connections open
	Resume Fault = "resume" // let it go on
)

// Status asks the supervisor how every component is.
func (s *Sandbox) Status(ctx context.Context) (*Status, error) {
	body, err := s.request(ctx, "GET /status")
	if err != nil {
		return nil, err
	}
	var status Status
	if err := json.Unmarshal(body, &status); err != nil {
		return nil, fmt.Errorf("read the sandbox's status: %w", err)
	}
	return &status, nil
}

// Inflict does something to a component. Doing it twice is the same as once.
func (s *Sandbox) Inflict(ctx context.Context, fault Fault, component string) error {
	_, err := s.request(ctx, "POST /faults?"+url.Values{"fault": {string(fault)}, "component": {component}}.Encode())
	return err
}

// SetDelay slows a component's links, in place of any delay that they had. The zero Delay undoes it.
func (s *Sandbox) SetDelay(ctx context.Context, component string, delay Delay) error {
	if err := delay.validate(); err != nil {
		return err
	}
	encoded, err := json.Marshal(delay)
	if err != nil {
		return err
	}
	_, err = s.request(ctx, "POST /delays?"+url.Values{"delay": {string(encoded)}, "component": {component}}.Encode())
	return err
}

// Environment returns the variables, as NAME=VALUE, that point kubectl and
// regatta at the sandbox. PATH is this process's, with the sandbox's programs first.
func (s *Status) Environment() []string {
	bin := (&Sandbox{dir: s.Dir}).path(binDir)
	path := slices.DeleteFunc(strings.Split(os.Getenv("PATH"), ":"), func(dir string) bool { return dir == bin })
	variables := []string{
		"REGATTA_SANDBOX_DIR=" + s.Dir, "KUBECONFIG=" + s.Kubeconfig, "PATH=" + strings.Join(slices.Insert(path, 0, bin), ":"),
	}
	if hub, ok := s.Component(hubName(1)); ok {
		variables = append(variables,
			"REGATTA_CONFIG="+s.CLIConfig,
			"REGATTA_HUB="+hub.Addresses[apiAddress],
			"REGATTA_METRICS_URL=http://"+hub.Addresses[httpAddress]+"/metrics",
			"REGATTA_CA_FILE="+s.CAFile,
			"REGATTA_TOKEN_FILE="+s.TokenFile)
	}
	return variables
}

func (s *Sandbox) request(ctx context.Context, route string) ([]byte, error) {
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(ctx, method, "http://supervisor"+path, nil)
	if err != nil {
		return nil, err
	}
	response, err := (&http.Transport{DialContext: s.dial, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = errors.New(strings.TrimSpace(string(body)))
	}
	return body, err
}

func (s *Sandbox) dial(ctx context.Context, _, _ string) (connection net.Conn, err error) {
	err = s.withSocket(func(path string) error {
		connection, err = new(net.Dialer).DialContext(ctx, "unix", path)
		return err
	})
	if err != nil {
		return nil, s.explainAbsence()
	}
	return connection, nil
}

func (s *Sandbox) explainAbsence() error {
	lock, err := s.lock()
	switch {
	case err == nil:
		lock.Close()
	case errors.Is(err, proc.ErrLocked):
		return fmt.Errorf("the sandbox in %s is starting or stopping: try again in a moment", s.dir)
	case errors.Is(err, os.ErrPermission):
		return err
	}
	if _, statErr := os.Stat(s.path(socketFile)); err == nil && statErr == nil {
		return fmt.Errorf("the supervisor of the sandbox in %s has died\n  to see why:     %s\n  to clear up:    %s\n  to start again: %s",
			s.dir, s.CommandLine("logs "+supervisorName), s.CommandLine("down"), s.CommandLine("up"))
	}
	return fmt.Errorf("no sandbox is running in %s: start one with: %s", s.dir, s.CommandLine("up"))
}
