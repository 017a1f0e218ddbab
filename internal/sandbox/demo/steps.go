package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

const timeout = 2 * time.Minute

// status is the part of "regatta sandbox status" that the demo reads.
type status struct {
	Dir, CLIConfig string
	Clusters       []string
	Components     []component
}

type component struct {
	Name, State, Detail string
	Cut                 bool
	Delay               json.RawMessage // absent if there is none
	Addresses           map[string]string
}

// status returns nil if no sandbox is running.
func (d *demo) status(ctx context.Context) *status {
	output, _ := d.quietly(ctx, "sandbox", "status", "-o", "json") // it also fails, but prints, after a crash
	var s status
	if json.Unmarshal(output, &s) != nil {
		return nil
	}
	return &s
}

// start reuses a running sandbox, because a user may have things of their own in it.
func (d *demo) start(ctx context.Context) error {
	s := d.status(ctx)
	if s != nil {
		fmt.Printf("The sandbox in %s is already up.\n", s.Dir)
	} else if _, err := d.aloud(ctx, "sandbox", "up"); err != nil {
		return err
	} else if s = d.status(ctx); s == nil {
		return fmt.Errorf("the sandbox has stopped: see '%s sandbox logs supervisor'", d.program)
	}
	simulated := slices.ContainsFunc(s.Components, func(c component) bool { return c.Detail == "simulated" })
	if s.CLIConfig == "" || simulated || !slices.Equal(s.Clusters, []string{"eu", "us", "ap"}) {
		return fmt.Errorf("the demo needs a hub and the clusters eu, us and ap on process nodes: stop that sandbox with '%s sandbox down', "+
			"or set REGATTA_SANDBOX_DIR to a new folder", d.program)
	}
	d.config = s.CLIConfig
	for _, cure := range cures(s.Components) {
		if err := d.display(ctx, append([]string{"sandbox"}, cure...)...); err != nil {
			return err
		}
	}
	return nil
}

// cures undoes the faults that a user has tried. Links come first, because a
// hub cannot start while it is cut off from its etcd.
func cures(components []component) [][]string {
	var heal, start [][]string
	for _, c := range components {
		if c.Cut {
			heal = append(heal, []string{"heal", c.Name})
		}
		if c.Delay != nil {
			heal = append(heal, []string{"delay", c.Name, "0"})
		}
		if c.State == "paused" {
			heal = append(heal, []string{"resume", c.Name})
		} else if c.State != "running" {
			name := c.Name
			if strings.HasPrefix(name, "etcd-") {
				name = "etcd" // all members, since a wiped one needs the others
			}
			start = append(start, []string{"start", name})
		}
	}
	return append(heal, slices.CompactFunc(start, slices.Equal)...)
}

func (d *demo) apply(ctx context.Context) error {
	if err := d.display(ctx, "apply", "-f", d.policyFile); err != nil {
		return err
	}
	return d.await(ctx, func(counts *hubv1.Counts) bool {
		d.playing = counts.GetAllocated()
		return counts.GetReady() >= d.buffer
	})
}

func (d *demo) allocate(ctx context.Context) error {
	d.match = &hubv1.AllocateResponse{}
	args := []string{"allocate", "--fleet", d.fleet, "--player", "ada", "--latency", "eu=20ms,us=90ms,ap=180ms", "-o", "json"}
	output, err := d.aloud(ctx, args...)
	if err != nil {
		return err
	}
	if err := decode(output, d.match); err != nil {
		return err
	}
	if len(d.match.GetPorts()) == 0 {
		return fmt.Errorf("%s has no port to play on", d.match.GetGameServerName())
	}
	fmt.Printf("The hub answered over gRPC: %s, in cluster %s, at %s\n", d.match.GetGameServerName(), d.match.GetCluster(), d.address())
	return d.await(ctx, func(counts *hubv1.Counts) bool {
		return counts.GetAllocated() > d.playing && counts.GetReady() >= d.buffer
	})
}

func (d *demo) address() string {
	return net.JoinHostPort(d.match.GetAddress(), strconv.Itoa(int(d.match.GetPorts()[0].GetPort())))
}

func (d *demo) play(ctx context.Context) error {
	game, err := new(net.Dialer).DialContext(ctx, "udp", d.address())
	if err != nil {
		return err
	}
	defer game.Close()
	defer context.AfterFunc(ctx, func() { game.Close() })()
	for _, text := range []string{"Hello, Regatta", "EXIT"} {
		fmt.Printf("udp %s > %s\n", d.address(), text)
		answer, err := exchange(game, text)
		if err != nil {
			return fmt.Errorf("the game did not answer: %w: see '%s sandbox logs %s'", err, d.program, d.match.GetGameServerName())
		}
		fmt.Printf("udp %s < %s\n", d.address(), answer)
	}
	return d.await(ctx, func(counts *hubv1.Counts) bool {
		return counts.GetAllocated() <= d.playing && counts.GetReady() >= d.buffer && counts.GetShutdown()+counts.GetTerminating() == 0
	})
}

func exchange(game net.Conn, text string) (string, error) {
	if err := game.SetDeadline(time.Now().Add(timeout)); err != nil {
		return "", err
	}
	if _, err := game.Write([]byte(text)); err != nil {
		return "", err
	}
	answer := make([]byte, 1024)
	n, err := game.Read(answer)
	return string(answer[:n]), err
}

func (d *demo) find(ctx context.Context) error {
	return d.display(ctx, "get", "matches", d.match.GetMatchId())
}

func (d *demo) show(ctx context.Context) error {
	if err := d.display(ctx, "get", "clusters"); err != nil {
		return err
	}
	return d.display(ctx, "get", "fleets")
}

// await prints the fleet's totals each time they change, until they satisfy done.
func (d *demo) await(ctx context.Context, done func(*hubv1.Counts) bool) error {
	var shown string
	for deadline := time.Now().Add(timeout); time.Now().Before(deadline); time.Sleep(200 * time.Millisecond) {
		counts, err := d.counts(ctx)
		if err != nil {
			return err
		}
		if line := fmt.Sprintf("%s: %d of %d Ready, %d Allocated", d.fleet, counts.GetReady(), d.buffer, counts.GetAllocated()); line != shown {
			fmt.Println(line)
			shown = line
		}
		if done(counts) {
			return nil
		}
	}
	return fmt.Errorf("%s was not placed in %s: see '%s get globalfleets' and '%[3]s sandbox logs'", d.fleet, timeout, d.program)
}

func (d *demo) counts(ctx context.Context) (*hubv1.Counts, error) {
	output, err := d.quietly(ctx, "get", "fleets", "-n", "default", "-o", "json")
	if err != nil {
		return nil, err
	}
	var view hubv1.ListFleetsResponse
	if err := decode(output, &view); err != nil {
		return nil, err
	}
	for _, fleet := range view.GetFleets() {
		if fleet.GetName() == d.fleet {
			return fleet.GetCounts(), nil
		}
	}
	return &hubv1.Counts{}, nil
}
