// Package logging sets up the structured logs of Regatta's servers.
package logging

import (
	"fmt"
	"io"
	"log/slog"
	"strings"
)

// New returns a logger that writes JSON lines to w. The level is one of error,
// warn, info, debug and trace, in any case; trace logs what debug does.
func New(w io.Writer, level string) (*slog.Logger, error) {
	var threshold slog.Level
	if strings.EqualFold(level, "trace") {
		threshold = slog.LevelDebug
	} else if err := threshold.UnmarshalText([]byte(level)); err != nil {
		return nil, fmt.Errorf("log level %q is not one of error, warn, info, debug and trace", level)
	}
	return slog.New(slog.NewJSONHandler(w, &slog.HandlerOptions{Level: threshold})), nil
}
