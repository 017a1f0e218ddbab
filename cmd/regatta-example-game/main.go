// Command regatta-example-game is the smallest useful game server. It answers
// each UDP datagram with "ACK: " and its text, and obeys three of them:
//
//	EXIT       end the match: call Shutdown and exit
//	READY      end the match and offer the server again
//	UNHEALTHY  stop the health pings, as a game that hangs would
//
// It listens on PORT (default 7654) at BIND_ADDRESS (default every interface).
// With CONFIRM_ALLOCATION=true it confirms each allocation.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/regatta-dev/regatta/sidecar/sdk"
)

const pingInterval = 500 * time.Millisecond

func main() {
	log := slog.New(slog.NewTextHandler(os.Stderr, nil))
	if err := run(log); err != nil {
		log.Error("The game failed", "error", err)
		os.Exit(1)
	}
}

func run(log *slog.Logger) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	// Listen before Ready, because players may come at once.
	address := net.JoinHostPort(os.Getenv("BIND_ADDRESS"), cmp.Or(os.Getenv("PORT"), "7654"))
	players, err := new(net.ListenConfig).ListenPacket(ctx, "udp", address)
	if err != nil {
		return fmt.Errorf("listen for players: %w", err)
	}
	context.AfterFunc(ctx, func() { _ = players.Close() })
	log.Info("Listening for players, and waiting for the sidecar", "address", players.LocalAddr().String())

	client, err := sdk.New()
	if err != nil {
		return err
	}
	defer client.Close()

	pinging, stopPings := context.WithCancel(ctx)
	defer stopPings()
	g := game{client: client, log: log, stopPings: stopPings, confirm: os.Getenv("CONFIRM_ALLOCATION") == "true"}
	go g.ping(pinging)
	go g.follow(ctx)
	err = g.play(ctx, players)
	if errors.Is(ctx.Err(), context.Canceled) {
		return nil // Being told to stop is no failure.
	}
	return err
}

type game struct {
	client    *sdk.Client
	log       *slog.Logger
	stopPings func()
	confirm   bool
}

func (g game) play(ctx context.Context, players net.PacketConn) error {
	if err := g.client.Ready(ctx); err != nil {
		return err
	}
	datagram := make([]byte, 64<<10)
	for {
		n, player, err := players.ReadFrom(datagram)
		if err != nil {
			return fmt.Errorf("read from players: %w", err)
		}
		text := string(datagram[:n])
		if _, err := players.WriteTo([]byte("ACK: "+text), player); err != nil {
			g.log.Warn("A player got no answer", "error", err)
		}
		switch strings.TrimSpace(text) {
		case "EXIT":
			g.log.Info("The match is over")
			return g.client.Shutdown(ctx)
		case "READY":
			if err := g.client.Ready(ctx); err != nil {
				return err
			}
		case "UNHEALTHY":
			g.stopPings()
		}
	}
}

func (g game) ping(ctx context.Context) {
	for ctx.Err() == nil {
		if err := g.client.Health(ctx); err != nil && ctx.Err() == nil {
			g.log.Warn("A health ping failed", "error", err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(pingInterval):
		}
	}
}

// follow notices each change of state. A real game would load its map on
// Allocated, from the labels and annotations that the allocation brought.
func (g game) follow(ctx context.Context) {
	var state string
	for gs, err := range g.client.Watch(ctx) {
		if err != nil {
			if ctx.Err() == nil {
				g.log.Warn("The watch ended", "error", err)
			}
			return
		}
		if gs.GetStatus().GetState() == state {
			continue
		}
		state = gs.GetStatus().GetState()
		g.log.Info("The server is "+state, "labels", gs.GetObjectMeta().GetLabels())
		if state == "Allocated" && g.confirm {
			if err := g.client.Allocate(ctx); err != nil {
				g.log.Warn("The allocation was not confirmed", "error", err)
			}
		}
	}
}
