// Command regatta is the hub, the agent, the sandbox and their command line.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	_ "time/tzdata" // schedules name time zones, and images carry none

	"github.com/regatta-dev/regatta/cmd/regatta/internal/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	if err := cli.New().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "regatta:", err)
		if exit, ok := errors.AsType[*cli.ExitError](err); ok {
			os.Exit(exit.Code)
		}
		os.Exit(1)
	}
}
