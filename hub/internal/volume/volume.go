// Package volume measures the file system that the embedded databases share.
package volume

// Free returns how many bytes an unprivileged process may still write in a folder.
func Free(dir string) (uint64, error) { return freeBytes(dir) }
