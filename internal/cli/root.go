// Package cli is what the commands of regatta share: the root command, the
// conventions of servers, and output. Each command lives with the part that it drives.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
)

// ReachesHub is the annotation of the flags that say how to reach the hub.
const ReachesHub = "regatta_reaches_hub"

// Root returns the command "regatta", with these below it.
func Root(commands ...[]*cobra.Command) *cobra.Command {
	root := &cobra.Command{
		Use:           "regatta",
		Short:         "Run dedicated game servers on many Kubernetes clusters as one pool",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), ".FlagUsages ", ".FlagUsagesWrapped 130 "))
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w (see '%s --help')", err, cmd.CommandPath())
	})
	root.AddCommand(append(slices.Concat(commands...), newVersionCommand())...)
	return root
}

// Main runs root as the program, and exits if it fails.
func Main(root *cobra.Command) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	if err := root.ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "regatta:", err)
		if exit, ok := errors.AsType[*ExitError](err); ok {
			os.Exit(exit.Code)
		}
		os.Exit(1)
	}
}

// ExitError is an outcome that a pipeline tells from other failures by its exit status.
type ExitError struct {
	Code    int
	Message string
}

func (e *ExitError) Error() string { return e.Message }

// AsGroup makes a command that only holds others fail on one that it lacks,
// where cobra would print its help and succeed.
func AsGroup(cmd *cobra.Command) *cobra.Command {
	cmd.SuggestionsMinimumDistance = 2
	cmd.FParseErrWhitelist.UnknownFlags = true
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return cmd.Help()
		}
		if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
			return fmt.Errorf("'%s' has no %q; did you mean %q?", cmd.CommandPath(), args[0], near[0])
		}
		return fmt.Errorf("'%s' has no %q (see '%[1]s --help')", cmd.CommandPath(), args[0])
	}
	return cmd
}
