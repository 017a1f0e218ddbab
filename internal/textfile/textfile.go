// Package textfile reads the text files that users give us, follows them as they
// change, and writes files whole or not at all.
package textfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode returns text as UTF-8, without a byte order mark. It converts UTF-16 that
// starts with a mark, and leaves text without one as it is.
func Decode(raw []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), raw) // bad UTF-16 becomes U+FFFD, not an error
	return text
}

// Read returns a file's text, as Decode does.
func Read(path string) ([]byte, error) {
	raw, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return Decode(raw), nil
}

// ReadOrCreate returns a file's text, which it first writes, owner-only, if there
// is no such file. Of several processes that race to create it, all read the same.
func ReadOrCreate(path string, create func() ([]byte, error)) ([]byte, error) {
	content, err := Read(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return content, err
	}
	if content, err = create(); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, fmt.Errorf("write %s: %w", path, err)
	}
	// A link, unlike a rename, never replaces the file of a process that won the race.
	if err := write(path, writing(content), os.Link); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return Read(path)
}

// Replace writes an owner-only file, whole or not at all. It follows a symbolic
// link, and refuses to replace anything but a regular file.
func Replace(path string, content []byte) error { return ReplaceWith(path, writing(content)) }

// ReplaceWith is Replace for content that need not fit in memory. If fill fails, the file stays as it was.
func ReplaceWith(path string, fill func(io.Writer) error) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", path)
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return write(path, fill, os.Rename)
}

func writing(content []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	}
}

// write fills and syncs a draft beside path, and then has publish give it that name.
func write(path string, fill func(io.Writer) error, publish func(draft, path string) error) error {
	draft, err := os.CreateTemp(filepath.Dir(path), ".draft-")
	if err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	defer os.Remove(draft.Name())
	if err = errors.Join(fill(draft), draft.Sync(), draft.Close()); err == nil {
		err = publish(draft.Name(), path)
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	return nil
}
