package backlog

import (
	"compress/gzip"
	"fmt"
	"io"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/regatta-dev/regatta/agent/internal/segments"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

const (
	// recordsField is the number of StoreRecordsRequest.records.
	recordsField = 1
	// maxDecoded is more than any segment holds, and keeps a damaged one from filling the memory.
	maxDecoded = 2 * (segmentBytes + MaxRecordBytes)
)

// Kind names the ConfigMaps that hold a saved backlog. Each has a StoreRecordsRequest, compressed with gzip.
func Kind() segments.Kind {
	return segments.Kind{Name: "match-backlog", Key: "records.pb.gz", Binary: true}
}

func encode(entries []*entry) string {
	var plain []byte
	for _, e := range entries {
		plain = protowire.AppendBytes(protowire.AppendTag(plain, recordsField, protowire.BytesType), e.encoded)
	}
	var data strings.Builder
	compressor := gzip.NewWriter(&data)
	_, _ = compressor.Write(plain) // a strings.Builder cannot fail
	_ = compressor.Close()
	return data.String()
}

func decode(data string) ([]*uplinkv1.Record, error) {
	decompressor, err := gzip.NewReader(strings.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("decompress it: %w", err)
	}
	plain, err := io.ReadAll(io.LimitReader(decompressor, maxDecoded+1))
	if err != nil {
		return nil, fmt.Errorf("decompress it: %w", err)
	}
	if len(plain) > maxDecoded {
		return nil, fmt.Errorf("it holds more than %d bytes", maxDecoded)
	}
	var saved uplinkv1.StoreRecordsRequest
	if err := proto.Unmarshal(plain, &saved); err != nil {
		return nil, fmt.Errorf("decode it: %w", err)
	}
	return saved.GetRecords(), nil
}
