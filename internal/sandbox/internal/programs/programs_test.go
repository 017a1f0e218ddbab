//go:build linux

package programs

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// release serves each program as its own name, and counts the downloads.
type release struct {
	corrupt   string
	downloads atomic.Int32
}

func (r *release) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	name, isChecksum := strings.CutSuffix(path.Base(request.URL.Path), ".sha256")
	switch {
	case isChecksum:
		fmt.Fprintf(w, "%x\n", sha256.Sum256([]byte(name)))
	case name == r.corrupt:
		fmt.Fprint(w, "something else")
	default:
		r.downloads.Add(1)
		fmt.Fprint(w, name)
	}
}

// newFinder has an empty cache, and a PATH of only the given scripts.
func newFinder(t *testing.T, r *release, scripts map[string]string) Finder {
	bin := t.TempDir()
	for name, script := range scripts {
		if err := os.WriteFile(filepath.Join(bin, name), []byte("#!/bin/sh\nPATH=/usr/bin:/bin\n"+script), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", bin)
	server := httptest.NewServer(r)
	t.Cleanup(server.Close)
	return Finder{CacheDir: t.TempDir(), Releases: server.URL, Progress: io.Discard}
}

func TestWhereTheProgramsComeFrom(t *testing.T) {
	const installer = `mkdir -p "$5/bin" && cd "$5/bin" && for p in kube-apiserver kube-controller-manager kube-scheduler kubectl; do printf conda >$p; chmod +x $p; done`
	for name, tc := range map[string]struct {
		scripts map[string]string
		want    string // how kubectl ends
	}{
		"PATH, when it has all four":            {map[string]string{"kube-apiserver": "", "kube-controller-manager": "", "kube-scheduler": "", "kubectl": "mine"}, "mine"},
		"conda-forge, when PATH has only some":  {map[string]string{"kubectl": "mine", "mamba": installer}, "conda"},
		"the release, when the installer fails": {map[string]string{"conda": "exit 1"}, "kubectl"},
		"the release, when there is none":       {nil, "kubectl"},
	} {
		t.Run(name, func(t *testing.T) {
			finder := newFinder(t, &release{}, tc.scripts)
			found, err := finder.Find(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			if got, err := os.ReadFile(found.Kubectl); err != nil || !strings.HasSuffix(string(got), tc.want) {
				t.Errorf("kubectl holds %q (%v), want %q", got, err, tc.want)
			}
		})
	}
}

func TestKubectlOutlivesTheLinkThatLedToIt(t *testing.T) {
	finder := newFinder(t, &release{}, map[string]string{"kube-apiserver": "", "kube-controller-manager": "", "kube-scheduler": "", "client": ""})
	bin, lastSandbox := os.Getenv("PATH"), t.TempDir()
	if err := os.Symlink(filepath.Join(bin, "client"), filepath.Join(lastSandbox, "kubectl")); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", lastSandbox+":"+bin)
	found, err := finder.Find(t.Context())
	if err != nil || filepath.Base(found.Kubectl) != "client" {
		t.Errorf("kubectl is %s (%v), want the program that the link leads to", found.Kubectl, err)
	}
}

func TestSandboxesStartingTogetherFetchOnce(t *testing.T) {
	r := &release{}
	finder := newFinder(t, r, nil)
	var sandboxes sync.WaitGroup
	for range 3 {
		sandboxes.Go(func() {
			if _, err := finder.Find(t.Context()); err != nil {
				t.Error(err)
			}
		})
	}
	sandboxes.Wait()
	if got := r.downloads.Load(); got != 4 {
		t.Errorf("%d downloads, want one for each of the 4 programs", got)
	}
}

func TestAWrongChecksumLeavesNothingInTheCache(t *testing.T) {
	finder := newFinder(t, &release{corrupt: "kube-scheduler"}, nil)
	_, err := finder.Find(t.Context())
	for _, want := range []string{"kube-scheduler has the checksum", "none of micromamba", "on PATH, or install micromamba"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
	if left, _ := filepath.Glob(filepath.Join(finder.CacheDir, "kubernetes-*")); len(left) > 0 {
		t.Errorf("the cache holds %v", left)
	}
}
