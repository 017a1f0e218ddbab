// Command regatta-sidecar is the SDK server that runs beside each game.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/regatta-dev/regatta/internal/logging"
	"github.com/regatta-dev/regatta/sidecar"
)

func main() {
	if err := run(); err != nil && !errors.Is(err, pflag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "regatta-sidecar:", err)
		os.Exit(1)
	}
}

func run() error {
	options, err := parse(os.Args[1:], os.LookupEnv, os.Stdout)
	if err != nil {
		return err
	}
	log, err := logging.New(os.Stderr, options.logLevel)
	if err != nil {
		return err
	}
	if options.sdkName != "" {
		log = log.With("sdk", options.sdkName)
	}
	if os.Getenv("GOGC") == "" {
		// There is one sidecar for each server, and its heap is tiny: memory is dearer than collections.
		debug.SetGCPercent(50)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	return sidecar.Run(ctx, options.config, log)
}
