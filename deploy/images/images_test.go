package main

import (
	"archive/tar"
	"bytes"
	"crypto/x509"
	"debug/elf"
	"encoding/binary"
	"errors"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// program returns the smallest ELF file with one segment of the given type.
func program(machine elf.Machine, segment elf.ProgType) []byte {
	header := elf.Header64{
		Ident: [16]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), 1},
		Type:  uint16(elf.ET_EXEC), Machine: uint16(machine), Version: 1, Phoff: 64, Phentsize: 56, Phnum: 1,
	}
	return must(binary.Append(must(binary.Append(nil, binary.LittleEndian, header)), binary.LittleEndian, elf.Prog64{Type: uint32(segment)}))
}

func twoPlatforms(t *testing.T, amd64, arm64 []byte) options {
	t.Helper()
	from := t.TempDir()
	for arch, content := range map[string][]byte{"amd64": amd64, "arm64": arm64} {
		dir := filepath.Join(from, "linux-"+arch)
		if err := errors.Join(os.Mkdir(dir, 0o755), os.WriteFile(filepath.Join(dir, "game"), content, 0o755)); err != nil {
			t.Fatal(err)
		}
	}
	return options{from: from, platforms: "linux/amd64 linux/arm64", tag: "1.2.3", tarball: filepath.Join(t.TempDir(), "images.tar"), programs: []string{"game"}}
}

func untar(r io.Reader) map[string][]byte {
	files := map[string][]byte{}
	for archive := tar.NewReader(r); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		files[must(header, err).Name] = must(io.ReadAll(archive))
	}
}

func TestEachPlatformPullsItsOwnProgramWithRootsAndNoPrivilege(t *testing.T) {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	programs := map[string][]byte{"amd64": program(elf.EM_X86_64, elf.PT_LOAD), "arm64": program(elf.EM_AARCH64, elf.PT_LOAD)}
	o := twoPlatforms(t, programs["amd64"], programs["arm64"])
	o.registry = server.Listener.Addr().String() + "/games/"
	if err := run(t.Context(), o, io.Discard); err != nil {
		t.Fatal(err)
	}

	tag := must(name.NewTag(o.registry + "game:1.2.3"))
	if err := validate.Index(must(remote.Index(tag))); err != nil {
		t.Error(err)
	}
	for arch, want := range programs {
		image := must(remote.Image(tag, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch})))
		config, files := must(image.ConfigFile()).Config, untar(mutate.Extract(image))
		if !bytes.Equal(files[strings.TrimPrefix(config.Entrypoint[0], "/")], want) {
			t.Errorf("%s: the entry point %s is not that platform's program", arch, config.Entrypoint)
		}
		if config.User != "65532:65532" {
			t.Errorf("%s: the user is %q", arch, config.User)
		}
		if !x509.NewCertPool().AppendCertsFromPEM(files["etc/ssl/certs/ca-certificates.crt"]) {
			t.Errorf("%s: there are no CA roots", arch)
		}
	}
}

func TestTheSameProgramsGiveTheSameTarball(t *testing.T) {
	var tarballs [2][]byte
	for i := range tarballs {
		o := twoPlatforms(t, program(elf.EM_X86_64, elf.PT_LOAD), program(elf.EM_AARCH64, elf.PT_LOAD))
		if err := run(t.Context(), o, io.Discard); err != nil {
			t.Fatal(err)
		}
		tarballs[i] = must(os.ReadFile(o.tarball))
	}
	if !bytes.Equal(tarballs[0], tarballs[1]) {
		t.Error("two runs differ")
	}
	if index := untar(bytes.NewReader(tarballs[0]))["index.json"]; !bytes.Contains(index, []byte(`"docker.io/library/game:1.2.3"`)) {
		t.Errorf("a kubelet would not find game:1.2.3 in %s", index)
	}
}

func TestNothingIsWrittenOfAnImageThatCouldNotRun(t *testing.T) {
	for want, arm64 := range map[string][]byte{
		"is not a Linux program": []byte("#!/bin/sh\necho this is a script\n"),
		"is not built for arm64": program(elf.EM_X86_64, elf.PT_LOAD),
		"needs a C library":      program(elf.EM_AARCH64, elf.PT_INTERP),
	} {
		t.Run(want, func(t *testing.T) {
			o := twoPlatforms(t, program(elf.EM_X86_64, elf.PT_LOAD), arm64)
			if err := run(t.Context(), o, io.Discard); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got the error %v", err)
			}
			if _, err := os.Stat(o.tarball); err == nil {
				t.Error("a tarball was written")
			}
		})
	}
}
