package programs

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"
)

const (
	fetchTimeout    = 20 * time.Minute
	maxProgramSize  = 1 << 30
	maxChecksumSize = 1 << 10
)

func findConda() (string, error) {
	for _, name := range []string{"micromamba", "mamba", "conda"} {
		if installer, err := exec.LookPath(name); err == nil {
			return installer, nil
		}
	}
	return "", errors.New("conda-forge: none of micromamba, mamba and conda is on PATH")
}

// create makes an environment that has some packages.
func (f Finder) create(ctx context.Context, installer, prefix, what string, packages ...string) error {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	fmt.Fprintf(f.Progress, "Fetching %s from conda-forge with %s (first run only)\n", what, filepath.Base(installer))
	args := append([]string{"create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"}, packages...)
	output, err := exec.CommandContext(ctx, installer, args...).CombinedOutput()
	if err != nil {
		lines := strings.Split(strings.TrimSpace(string(output)), "\n")
		return fmt.Errorf("conda-forge: %s: %w: %s", installer, err, lines[len(lines)-1])
	}
	return nil
}

// fromConda keeps only the four programs of the environment it makes: they need
// nothing of it, and the rest is as large again.
func (f Finder) fromConda(ctx context.Context, dir string) error {
	installer, err := findConda()
	if err != nil {
		return err
	}
	prefix := filepath.Join(dir, "environment")
	if err := f.create(ctx, installer, prefix, "Kubernetes "+Version, "kubernetes-server="+Version, "kubernetes-client="+Version); err != nil {
		return err
	}
	for _, name := range kubernetesNames() {
		if err := os.Rename(filepath.Join(prefix, "bin", name), filepath.Join(dir, name)); err != nil {
			return fmt.Errorf("conda-forge: %w", err)
		}
	}
	return os.RemoveAll(prefix)
}

func (f Finder) fromRelease(ctx context.Context, dir string) error {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	for _, name := range kubernetesNames() {
		url := fmt.Sprintf("%s/v%s/bin/linux/%s/%s", f.Releases, Version, runtime.GOARCH, name)
		fmt.Fprintf(f.Progress, "Fetching %s (first run only)\n", url)
		if err := downloadVerified(ctx, url, filepath.Join(dir, name)); err != nil {
			return fmt.Errorf("official release: %w", err)
		}
	}
	return nil
}

func downloadVerified(ctx context.Context, url, path string) error {
	var published bytes.Buffer
	if err := download(ctx, url+".sha256", &published, maxChecksumSize); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o755)
	if err != nil {
		return err
	}
	hash := sha256.New()
	if err := errors.Join(download(ctx, url, io.MultiWriter(file, hash), maxProgramSize), file.Close()); err != nil {
		return err
	}
	want, _, _ := strings.Cut(strings.TrimSpace(published.String()), " ")
	if got := hex.EncodeToString(hash.Sum(nil)); got != want {
		return fmt.Errorf("%s has the checksum %s, but %.64q was published", url, got, want)
	}
	return nil
}

func download(ctx context.Context, url string, to io.Writer, limit int64) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("get %s: %s", url, response.Status)
	}
	if _, err := io.Copy(to, io.LimitReader(response.Body, limit)); err != nil {
		return fmt.Errorf("get %s: %w", url, err)
	}
	return nil
}
