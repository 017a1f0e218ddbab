package sidecar

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"strconv"
	"sync"
	"time"

	"github.com/regatta-dev/regatta/sidecar/internal/api"
	"github.com/regatta-dev/regatta/sidecar/internal/local"
)

func runLocal(ctx context.Context, config Config, log *slog.Logger) error {
	if len(config.Test) > 0 {
		log.Warn("No calls are checked: --test has no effect with --local")
	}
	var background sync.WaitGroup
	defer background.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	backend := local.New(local.BuiltIn(time.Now()))
	if config.File != "" {
		file := &local.File{Path: config.File}
		gs, err := file.Load()
		if err != nil {
			return err
		}
		backend.Replace(gs)
		background.Go(func() { file.Follow(ctx, backend, log) })
	}
	observe := func(request api.Request) { logRequest(ctx, log, request) }
	return serve(ctx, config, &api.Server{Backend: backend, Observe: observe, Local: true}, nil, log)
}

func runTest(ctx context.Context, config Config, log *slog.Logger) error {
	gs := local.BuiltIn(time.Now())
	gs.ObjectMeta.Uid = strconv.Itoa(int(rand.Int32()))
	checklist, err := local.NewChecklist(config.Test, gs)
	if err != nil {
		return err
	}
	observe := func(request api.Request) {
		logRequest(ctx, log, request)
		checklist.Observe(request)
	}
	if err := serve(ctx, config, &api.Server{Backend: local.New(gs), Observe: observe, Local: true}, nil, log); err != nil {
		return err
	}
	if err := checklist.Verdict(); err != nil {
		return err
	}
	log.Info("The test passed")
	return nil
}

// logRequest shows a developer what the game does. Pings would drown the rest.
func logRequest(ctx context.Context, log *slog.Logger, request api.Request) {
	level := slog.LevelInfo
	if request.Kind == api.Health {
		level = slog.LevelDebug
	}
	log.Log(ctx, level, "The game called", "call", request.Kind)
}
