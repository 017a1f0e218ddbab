package main

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"encoding/pem"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

const (
	// user is numeric, so that a kubelet can tell that it is not root.
	user       = "65532:65532"
	programDir = "/usr/local/bin"
	rootsFile  = "etc/ssl/certs/ca-certificates.crt"
)

// A file whose name ends in a slash is a folder.
type file struct {
	name    string
	mode    int64
	content []byte
}

func buildIndex(o options, program string, platforms []string) (v1.ImageIndex, error) {
	var index v1.ImageIndex = empty.Index
	for _, platform := range platforms {
		arch, linux := strings.CutPrefix(platform, "linux/")
		if !linux {
			return nil, fmt.Errorf("the platform %q is not linux/ARCH", platform)
		}
		binary, err := readProgram(filepath.Join(o.from, "linux-"+arch, program), arch)
		if err != nil {
			return nil, err
		}
		config := &v1.ConfigFile{OS: "linux", Architecture: arch, RootFS: v1.RootFS{Type: "layers"}, Config: v1.Config{
			Entrypoint: []string{programDir + "/" + program},
			Env:        []string{"PATH=" + programDir},
			User:       user,
			WorkingDir: "/",
			Labels: map[string]string{
				"org.opencontainers.image.title":    program,
				"org.opencontainers.image.version":  o.tag,
				"org.opencontainers.image.licenses": "Apache-2.0",
				"org.opencontainers.image.source":   "https://github.com/regatta-dev/regatta",
			},
		}}
		image, err := buildImage(config, baseFiles(), []file{{programDir[1:] + "/" + program, 0o755, binary}})
		if err != nil {
			return nil, fmt.Errorf("build %s for %s: %w", program, platform, err)
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: config.Platform()}})
	}
	return index, nil
}

// readProgram refuses what would fail only later, on a node, as "no such file" or "exec format error".
func readProgram(path, arch string) ([]byte, error) {
	binary, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	program, err := elf.NewFile(bytes.NewReader(binary))
	if err != nil {
		return nil, fmt.Errorf("%s is not a Linux program: %w", path, err)
	}
	if want, known := map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}[arch]; known && program.Machine != want {
		return nil, fmt.Errorf("%s is not built for %s", path, arch)
	}
	if slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		return nil, fmt.Errorf("%s needs a C library, and the image has none: build it with CGO_ENABLED=0", path)
	}
	return binary, nil
}

// baseFiles is the layer that all images share. Its roots are Mozilla's, at the version in go.mod.
func baseFiles() []file {
	var roots []byte
	for root := range bundle.Roots() {
		if root.Constraint == nil { // PEM cannot say that a root is trusted only in part
			roots = append(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	var files []file
	for _, folder := range []string{"etc/", "etc/ssl/", "etc/ssl/certs/", "usr/", "usr/local/", "usr/local/bin/"} {
		files = append(files, file{name: folder, mode: 0o755})
	}
	return append(files,
		file{name: "tmp/", mode: 0o1777},
		file{"etc/passwd", 0o644, []byte("regatta:x:" + user + "::/tmp:/sbin/nologin\n")},
		file{rootsFile, 0o644, roots},
	)
}

func buildImage(config *v1.ConfigFile, layers ...[]file) (v1.Image, error) {
	image, err := mutate.ConfigFile(mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON), config)
	if err != nil {
		return nil, err
	}
	for _, files := range layers {
		var archive bytes.Buffer
		if err := writeTar(&archive, files); err != nil {
			return nil, err
		}
		open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil }
		layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
		if err != nil {
			return nil, err
		}
		if image, err = mutate.AppendLayers(image, layer); err != nil {
			return nil, err
		}
	}
	return image, nil
}

// writeTar records no owner and no time.
func writeTar(w io.Writer, files []file) error {
	archive := tar.NewWriter(w)
	for _, f := range files {
		if err := archive.WriteHeader(&tar.Header{Name: f.name, Mode: f.mode, Size: int64(len(f.content))}); err != nil {
			return err
		}
		if _, err := archive.Write(f.content); err != nil {
			return err
		}
	}
	return archive.Close()
}
