package sidecar

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/regatta-dev/regatta/sidecar/internal/api"
)

// serve answers the game, and the kubelet if probes is not nil, until ctx ends or a listener fails.
func serve(ctx context.Context, config Config, sdk *api.Server, probes http.Handler, log *slog.Logger) error {
	rest, err := sdk.REST(ctx)
	if err != nil {
		return err
	}
	grpcListener, err := listen(ctx, "--grpc-port", config.Address, config.GRPCPort)
	if err != nil {
		return err
	}
	defer grpcListener.Close()
	restListener, err := listen(ctx, "--http-port", config.Address, config.HTTPPort)
	if err != nil {
		return err
	}
	defer restListener.Close()
	// The probes open last: the game starts once they answer, and must find the SDK open.
	var probeListener net.Listener
	if probes != nil {
		if probeListener, err = listen(ctx, "--health-port", config.Pod.HealthAddress, config.Pod.HealthPort); err != nil {
			return err
		}
	}

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		server := sdk.GRPC()
		context.AfterFunc(ctx, server.Stop)
		if err := server.Serve(grpcListener); ctx.Err() == nil {
			return fmt.Errorf("serve gRPC: %w", err)
		}
		return nil
	})
	group.Go(func() error { return serveHTTP(ctx, restListener, rest) })
	if probes != nil {
		group.Go(func() error { return serveHTTP(ctx, probeListener, probes) })
	}
	log.Info("Serving the SDK", "grpc", grpcListener.Addr().String(), "http", restListener.Addr().String())
	return group.Wait()
}

func listen(ctx context.Context, flag, host string, port int) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(context.WithoutCancel(ctx), "tcp", net.JoinHostPort(host, strconv.Itoa(port)))
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", flag, err)
	}
	return listener, nil
}

func serveHTTP(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 10 * time.Second,
		MaxHeaderBytes:    64 << 10,
		BaseContext:       func(net.Listener) context.Context { return ctx }, // Ends WebSockets, which Close does not.
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serve %s: %w", listener.Addr(), err)
	}
	return nil
}
