package policies

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/regatta-dev/regatta/hub/internal/policies/internal/strict"
)

// maxFolderDepth also ends a loop of symbolic links.
const maxFolderDepth = 8

// ReadFile reads one file, up to the size that Load accepts, into UTF-8.
func ReadFile(name string, r io.Reader) (File, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxBytes+1))
	if err != nil {
		return File{}, fmt.Errorf("read %s: %w", name, err)
	}
	if len(data) > maxBytes {
		return File{}, tooLarge(name)
	}
	text, problem := strict.Normalize(string(data))
	if problem != nil {
		return File{}, problem.In(name)
	}
	return File{Name: strings.ToValidUTF8(name, "?"), Text: text}, nil
}

// ReadPath reads a file, or the .yaml, .yml and .json files in and below a
// folder, in name order. It follows links and skips names that start with a
// dot, so a mounted ConfigMap is read once.
func ReadPath(path string) ([]File, error) {
	var r pathReader
	if err := r.read(path, 0); err != nil {
		return nil, err
	}
	return r.files, nil
}

type pathReader struct {
	files []File
	size  int
}

func (r *pathReader) read(path string, depth int) error {
	info, err := os.Stat(path)
	switch {
	case err != nil && (depth == 0 || isPolicyFile(path)):
		return err
	case err != nil:
		return nil //nolint:nilerr // a dangling link that names no policy file is not ours to judge
	case info.IsDir():
		return r.readFolder(path, depth)
	case depth == 0 || isPolicyFile(path) && info.Mode().Type()&fs.ModeNamedPipe == 0:
		return r.readFile(path)
	}
	return nil
}

func (r *pathReader) readFolder(path string, depth int) error {
	if depth > maxFolderDepth {
		return fmt.Errorf("%s: folders are nested more than %d deep", path, maxFolderDepth)
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		if err := r.read(filepath.Join(path, entry.Name()), depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (r *pathReader) readFile(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	file, err := ReadFile(path, f)
	if err != nil {
		return err
	}
	r.size += len(file.Text)
	if r.size > maxBytes {
		return tooLarge(path)
	}
	r.files = append(r.files, file)
	return nil
}

func isPolicyFile(path string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path)))
}
