// Package cli is what the commands of regatta share: the root command, the
// conventions of servers, and output. Each command lives with the part that it drives.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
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
		fmt.Fprintln(os.Stderr, "regatta:", strings.Join(PrintableLines(err.Error()), "\n"))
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

func newVersionCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print the version of this program", Args: cobra.NoArgs}
	format := AddOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		platform := runtime.GOOS + "/" + runtime.GOARCH
		if *format != FormatTable {
			return PrintData(cmd.OutOrStdout(), *format,
				map[string]string{"version": Version(), "go": runtime.Version(), "platform": platform})
		}
		_, err := fmt.Fprintf(cmd.OutOrStdout(), "regatta %s (%s, %s)\n", Version(), runtime.Version(), platform)
		return err
	}
	return cmd
}

// release is set by the linker in the programs of images and archives.
var release string

// Version is the release, else the module version that the Go toolchain stamped, else "dev".
func Version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "dev"
}

// BearerToken authenticates gRPC calls to the hub. An empty one sends nothing.
type BearerToken string

// RequireTransportSecurity keeps the token off connections without TLS.
func (BearerToken) RequireTransportSecurity() bool { return true }

// GetRequestMetadata returns the header of each call.
func (t BearerToken) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	if t == "" {
		return nil, nil
	}
	return map[string]string{"authorization": "Bearer " + string(t)}, nil
}
