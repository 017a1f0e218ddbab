package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/regatta-dev/regatta/internal/logging"
)

// AsServer makes cmd a long-running server: it logs structured lines, and each
// of its flags may also be given as a REGATTA_ variable.
func AsServer(cmd *cobra.Command, run func(context.Context, *slog.Logger) error) *cobra.Command {
	level := cmd.Flags().String("log-level", "info", "least `level` that is logged: error, warn, info or debug")
	cmd.Long += "\n\nEvery flag is also a variable: --log-level is REGATTA_LOG_LEVEL. The flag wins."
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := setFromEnvironment(cmd.Flags()); err != nil {
			return err
		}
		log, err := logging.New(cmd.ErrOrStderr(), *level)
		if err != nil {
			return err
		}
		return run(cmd.Context(), log)
	}
	return cmd
}

// setFromEnvironment fills each flag that the command line left out.
func setFromEnvironment(flags *pflag.FlagSet) error {
	var errs []error
	flags.VisitAll(func(flag *pflag.Flag) {
		variable := "REGATTA_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		value := os.Getenv(variable)
		if value == "" || flag.Changed {
			return
		}
		if err := flags.Set(flag.Name, value); err != nil {
			errs = append(errs, fmt.Errorf("read %s: %w", variable, err))
		}
	})
	return errors.Join(errs...)
}
