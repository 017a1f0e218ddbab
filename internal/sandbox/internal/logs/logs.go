// Package logs reads the ends of log files, for the CLI and for kubectl.
package logs

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/regatta-dev/regatta/internal/wait"
)

const pollPeriod = 200 * time.Millisecond

// Copy writes a log's last lines to w, or all if tail is negative. With follow it goes on until ctx ends.
func Copy(ctx context.Context, w io.Writer, path string, tail int, follow bool) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if tail >= 0 {
		if err := seekTail(file, tail); err != nil {
			return err
		}
	}
	for {
		if _, err := io.Copy(w, file); err != nil || !follow {
			return err
		}
		if !wait.Sleep(ctx, pollPeriod) {
			return nil
		}
	}
}

// seekTail reads backwards, so that its cost does not grow with the file.
func seekTail(file *os.File, lines int) error {
	end, err := file.Seek(0, io.SeekEnd)
	if err != nil || lines == 0 {
		return err
	}
	buffer := make([]byte, 32<<10)
	for end--; end > 0; { // the last byte ends the last line, whatever it is
		start := max(0, end-int64(len(buffer)))
		chunk := buffer[:end-start]
		if _, err := file.ReadAt(chunk, start); err != nil {
			return err
		}
		for i := bytes.LastIndexByte(chunk, '\n'); i >= 0; i = bytes.LastIndexByte(chunk[:i], '\n') {
			if lines--; lines == 0 {
				_, err := file.Seek(start+int64(i)+1, io.SeekStart)
				return err
			}
		}
		end = start
	}
	_, err = file.Seek(0, io.SeekStart)
	return err
}

// Last returns a file's last lines, indented and cut short to go in an error message.
func Last(path string, lines int) string {
	const width = 300
	var tail, quoted strings.Builder
	if err := Copy(context.Background(), &tail, path, lines, false); err != nil {
		return "  (" + err.Error() + ")\n"
	}
	for line := range strings.Lines(tail.String()) {
		if line = strings.TrimSpace(line); len(line) > width {
			line = strings.ToValidUTF8(line[:width], "") + "…"
		}
		quoted.WriteString("  " + line + "\n")
	}
	return quoted.String()
}

// Handler answers the API server as a kubelet does, from dir/NAMESPACE/POD/CONTAINER.log.
func Handler(dir string) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /containerLogs/{namespace}/{pod}/{container}", func(w http.ResponseWriter, r *http.Request) {
		tail, err := strconv.Atoi(r.FormValue("tailLines"))
		if err != nil {
			tail = -1
		}
		follow := r.FormValue("follow") == "true"
		name := filepath.Join(r.PathValue("namespace"), r.PathValue("pod"), r.PathValue("container")+".log")
		w.Header().Set("Content-Type", "text/plain")
		if !filepath.IsLocal(name) || errors.Is(Copy(r.Context(), flushing{w}, filepath.Join(dir, name), tail, follow), os.ErrNotExist) {
			http.Error(w, "this container has no log: simulated nodes run nothing", http.StatusBadRequest)
		}
	})
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "the sandbox's nodes serve logs only", http.StatusBadRequest)
	})
	return mux
}

type flushing struct{ http.ResponseWriter }

func (f flushing) Write(data []byte) (int, error) {
	n, err := f.ResponseWriter.Write(data)
	return n, errors.Join(err, http.NewResponseController(f.ResponseWriter).Flush())
}
