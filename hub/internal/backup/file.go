// Package backup copies what the hub keeps in etcd to a file, and back.
package backup

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/regatta-dev/regatta/hub/internal/auth"
	"github.com/regatta-dev/regatta/hub/internal/placement"
	"github.com/regatta-dev/regatta/hub/internal/policies"
	"github.com/regatta-dev/regatta/hub/internal/policystore"
	"github.com/regatta-dev/regatta/hub/internal/registry"
	"github.com/regatta-dev/regatta/hub/internal/store"
	"github.com/regatta-dev/regatta/internal/textfile"
)

const (
	// MaxBytes is the size of the largest file.
	MaxBytes = 256 << 20
	fileKind = "RegattaBackup"
)

// File is a backup. It is saved as lines of JSON: the header, a record for each
// key, and the SHA-256 of all those lines.
type File struct {
	header

	// Records holds the stored values, by key.
	Records map[string]json.RawMessage
}

type header struct {
	Kind string `json:"kind"`
	// Format is that of the records, which are as etcd holds them.
	Format  int       `json:"format"`
	Created time.Time `json:"created"`
	// Origin tells the etcd that the backup was made from apart from others.
	Origin string `json:"origin"`
	// Authorities are the pins of the hub's CAs.
	Authorities []string `json:"authorities"`
}

type record struct {
	Key   string          `json:"key"`
	Value json.RawMessage `json:"value"`
}

type trailer struct {
	SHA256 string `json:"sha256"`
}

// Encode returns the file's content. It makes no file that Decode would refuse.
func (f *File) Encode() ([]byte, error) {
	lines := [][]byte{[]byte(store.Encode(f.header))}
	for _, key := range slices.Sorted(maps.Keys(f.Records)) {
		if err := check(key, f.Records[key]); err != nil {
			return nil, fmt.Errorf("the key %q in etcd cannot be backed up: %w", key, err)
		}
		lines = append(lines, []byte(store.Encode(record{Key: key, Value: f.Records[key]})))
	}
	lines = append(lines, []byte(store.Encode(trailer{SHA256: checksum(lines)})), nil)
	content := bytes.Join(lines, []byte("\n"))
	if len(content) > MaxBytes {
		return nil, fmt.Errorf("the backup would be over the limit of %d MiB", MaxBytes>>20)
	}
	return content, nil
}

// Decode checks the whole of a file. A byte order mark and CRLF do not count as damage.
func Decode(content []byte) (*File, error) {
	lines := bytes.Split(bytes.TrimSpace(textfile.Decode(content)), []byte("\n"))
	for i, line := range lines {
		lines[i] = bytes.TrimSuffix(line, []byte("\r"))
	}
	f := &File{Records: map[string]json.RawMessage{}}
	var err error
	if f.header, err = decodeHeader(lines[0]); err != nil {
		return nil, err
	}
	var end trailer
	last := len(lines) - 1
	if last == 0 || json.Unmarshal(lines[last], &end) != nil || end.SHA256 == "" {
		return nil, fmt.Errorf("the backup is cut short: line %d, its last, is not its checksum", last+1)
	}
	if end.SHA256 != checksum(lines[:last]) {
		return nil, errors.New("the backup is damaged or has been edited: its checksum does not match")
	}
	for i, line := range lines[1:last] {
		var r record
		if err = json.Unmarshal(line, &r); err == nil {
			err = check(r.Key, r.Value)
		}
		if err != nil {
			return nil, fmt.Errorf("line %d of the backup, key %.200q: %w", i+2, r.Key, err)
		}
		f.Records[r.Key] = r.Value
	}
	return f, nil
}

// decodeHeader reads the format alone first: a later one may change all the rest.
func decodeHeader(line []byte) (h header, err error) {
	var version struct {
		Kind   string `json:"kind"`
		Format int    `json:"format"`
	}
	switch {
	case json.Unmarshal(line, &version) != nil || version.Kind != fileKind || version.Format < 1:
		return h, errors.New("this is not a file from 'regatta backup'")
	case version.Format > store.Format:
		return h, fmt.Errorf("the backup is of format %d, and this hub reads only up to format %d: run a newer hub",
			version.Format, store.Format)
	}
	if err := json.Unmarshal(line, &h); err != nil {
		return h, fmt.Errorf("line 1 of the backup: %w", err)
	}
	return h, nil
}

func checksum(lines [][]byte) string {
	sum := sha256.New()
	for _, line := range lines {
		sum.Write(line)
		sum.Write([]byte("\n"))
	}
	return hex.EncodeToString(sum.Sum(nil))
}

// What a backup holds. Request ids and attempts are left out on purpose: an
// attempt that was open then may have been answered since, and a hub that
// found it again would take back a server that has players on it.
const (
	tokens      = auth.TokenPrefix
	revocations = auth.RevokedPrefix
	memberships = registry.Prefix
	clusters    = policystore.Prefix + "clusters/"
	cordons     = policystore.Prefix + "cordons/"
	fleets      = policystore.Prefix + "fleets/"
	routes      = policystore.Prefix + "routes/"
	placements  = policystore.Prefix + "placements/"
)

// maxRecordBytes leaves room in one request to etcd for what goes with a record.
const maxRecordBytes = 1500 << 10

func prefixes() []string {
	return []string{tokens, revocations, memberships, clusters, cordons, fleets, routes, placements}
}

// check refuses a record that the hub could not use.
func check(key string, value json.RawMessage) error {
	if len(key)+len(value) > maxRecordBytes {
		return fmt.Errorf("it is over the limit of %d KiB", maxRecordBytes>>10)
	}
	switch under := func(prefix string) bool { return strings.HasPrefix(key, prefix) && key != prefix }; {
	case under(tokens):
		return readable(value, func(t auth.Token) bool { return t.Hash != "" })
	case under(revocations):
		return readable(value, func(r auth.Revocation) bool { return r.Name != "" })
	case under(memberships):
		return readable(value, func(r registry.Record) bool { return !r.Since.IsZero() })
	case under(clusters):
		return readable(value, func(a placement.Applied[policies.Cluster]) bool { return a.Policy != nil })
	case under(cordons):
		return readable(value, func(c *placement.Cordon) bool { return c != nil })
	case under(fleets):
		return readable(value, func(f placement.Fleet) bool { return f.Policy != nil })
	case under(routes):
		return readable(value, func(a placement.Applied[policies.AllocationRoute]) bool { return a.Policy != nil })
	case under(placements):
		return readable(value, func(p placement.Placement) bool {
			return p.PolicyUID != "" && !slices.Contains(slices.Collect(maps.Values(p.Clusters)), nil)
		})
	}
	return errors.New("this hub restores no such key")
}

func readable[T any](value json.RawMessage, whole func(T) bool) error {
	var record T
	if err := json.Unmarshal(value, &record); err != nil {
		return err
	}
	if !whole(record) {
		return errors.New("its value is incomplete")
	}
	return nil
}

// decoded returns what can be read of a value: all of one that has been checked.
func decoded[T any](value []byte) (record T) {
	_ = json.Unmarshal(value, &record)
	return record
}
