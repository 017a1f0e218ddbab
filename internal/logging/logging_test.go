package logging_test

import (
	"io"
	"log/slog"
	"strings"
	"testing"

	"github.com/regatta-dev/regatta/internal/logging"
)

func TestLevelNamesSetTheThreshold(t *testing.T) {
	for name, want := range map[string]slog.Level{
		"Error": slog.LevelError,
		"warn":  slog.LevelWarn,
		"Info":  slog.LevelInfo,
		"DEBUG": slog.LevelDebug,
		"Trace": slog.LevelDebug,
	} {
		log, err := logging.New(io.Discard, name)
		if err != nil {
			t.Fatalf("New(%q): %v", name, err)
		}
		if !log.Enabled(t.Context(), want) || log.Enabled(t.Context(), want-1) {
			t.Errorf("New(%q) does not start logging at %v", name, want)
		}
	}
}

func TestUnknownLevelIsNamed(t *testing.T) {
	if _, err := logging.New(io.Discard, "loud"); err == nil || !strings.Contains(err.Error(), `"loud"`) {
		t.Errorf("New(loud) = %v, want an error that names the level", err)
	}
}
