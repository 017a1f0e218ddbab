package relay

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/proto"

	sidecarv1 "github.com/regatta-dev/regatta/proto/regatta/sidecar/v1"
)

// journal lets accepted calls outlive a crash of the sidecar. It never syncs:
// a crash of the node ends the Pod too. With no directory it keeps nothing.
type journal struct{ dir string }

const (
	// updateFile holds the agent's latest Update.
	updateFile = "update"
	// callsFile holds the accepted calls, each after its length.
	callsFile = "calls"
)

// load returns what an earlier run left. A call that the crash cut short was
// never accepted, and is left out.
func (j journal) load() (latest *sidecarv1.Update, calls []*sidecarv1.Call, err error) {
	encodedUpdate, updateErr := j.read(updateFile)
	encodedCalls, callsErr := j.read(callsFile)
	for records := bytes.NewReader(encodedCalls); ; {
		call := &sidecarv1.Call{}
		if protodelim.UnmarshalFrom(records, call) != nil {
			break
		}
		calls = append(calls, call)
	}
	if len(encodedUpdate) > 0 {
		latest = &sidecarv1.Update{}
		if err := proto.Unmarshal(encodedUpdate, latest); err != nil {
			latest, updateErr = nil, fmt.Errorf("decode %s: %w", updateFile, err)
		}
	}
	return latest, calls, errors.Join(updateErr, callsErr)
}

func (j journal) append(call *sidecarv1.Call) error {
	if j.dir == "" {
		return nil
	}
	file, err := os.OpenFile(filepath.Join(j.dir, callsFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = protodelim.MarshalTo(file, call)
	return errors.Join(err, file.Close())
}

func (j journal) saveUpdate(latest *sidecarv1.Update) error {
	encoded, err := proto.Marshal(latest)
	if err != nil {
		return err
	}
	return j.replace(updateFile, encoded)
}

func (j journal) saveCalls(calls []*sidecarv1.Call) error {
	var encoded bytes.Buffer
	for _, call := range calls {
		if _, err := protodelim.MarshalTo(&encoded, call); err != nil {
			return err
		}
	}
	return j.replace(callsFile, encoded.Bytes())
}

func (j journal) read(name string) ([]byte, error) {
	if j.dir == "" {
		return nil, nil
	}
	content, err := os.ReadFile(filepath.Join(j.dir, name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return content, err
}

func (j journal) replace(name string, content []byte) error {
	if j.dir == "" {
		return nil
	}
	path := filepath.Join(j.dir, name)
	if err := os.WriteFile(path+".new", content, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
