package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
)

// writeTarball writes an OCI layout as one file, whole or not at all.
func writeTarball(path string, images []image) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp(filepath.Dir(path), ".images-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	files, err := layOut(filepath.Join(scratch, "layout"), images)
	if err != nil {
		return fmt.Errorf("lay out the images: %w", err)
	}
	draft, err := os.Create(filepath.Join(scratch, "draft"))
	if err != nil {
		return err
	}
	if err := errors.Join(writeTar(draft, files), draft.Close()); err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	return os.Rename(draft.Name(), path)
}

func layOut(dir string, images []image) ([]file, error) {
	folder, err := layout.Write(dir, empty.Index)
	if err != nil {
		return nil, err
	}
	for _, image := range images {
		// A kubelet looks for a name that has no registry under docker.io/library/.
		full := strings.TrimPrefix(image.tag.Name(), "index.")
		names := map[string]string{"io.containerd.image.name": full, "org.opencontainers.image.ref.name": full}
		if err := folder.AppendIndex(image.index, layout.WithAnnotations(names)); err != nil {
			return nil, err
		}
	}
	var files []file
	err = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(filepath.Join(dir, name))
		files = append(files, file{name, 0o644, content})
		return err
	})
	return files, err
}
