package bounds

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

func testLimits() Limits {
	return Limits{Bytes: 1 << 20, Items: 100, Objects: 500, Fields: Fields{
		"selectors": {Items: 8, Fields: Fields{"matchExpressions": {Items: 2}, "counters": {Items: 2}}},
		"counters":  {Items: 4},
	}}
}

func checkWire(data []byte) error {
	return testLimits().receive(func(into any) error {
		return codec{encoding.GetCodecV2("proto")}.Unmarshal(mem.BufferSlice{mem.SliceBuffer(data)}, into)
	}, &hubv1.AllocateRequest{})
}

func list(item string, count int) string {
	return "[" + strings.Join(slices.Repeat([]string{item}, count), ",") + "]"
}

func entries(value string, count int) string {
	var all []string
	for i := range count {
		all = append(all, fmt.Sprintf(`"k%d": %s`, i, value))
	}
	return "{" + strings.Join(all, ",") + "}"
}

func says(err error, want string) bool {
	return want == "" && err == nil || want != "" && err != nil && strings.Contains(err.Error(), want)
}

func TestJSONAndProtobufMeetTheSameLimits(t *testing.T) {
	for name, tc := range map[string]struct{ fields, want string }{
		"a list at its limit":            {fields: `"selectors": ` + list("{}", 8)},
		"a list over it":                 {`"selectors": ` + list("{}", 9), "selectors: Too many: must have at most 8 items"},
		"its name, escaped":              {`"\u0073electors": ` + list("{}", 9), "selectors: Too many"},
		"a name as in the .proto file":   {`"selectors": [{"match_expressions": ` + list("{}", 3) + `}]`, "xpressions: Too many: must have at most 2"},
		"a map at its limit":             {fields: `"counters": ` + entries("{}", 4)},
		"the same name in another scope": {`"selectors": [{"counters": ` + entries("{}", 3) + `}]`, "selectors.counters: Too many: must have at most 2"},
		"a list that is not named":       {`"lists": {"a": {"addValues": ` + list(`""`, 101) + `}}`, "addValues: Too many: must have at most 100"},
		"each list has its own count":    {fields: `"lists": ` + entries(`{"addValues": `+list(`""`, 100)+`}`, 3)},
		"more bytes than the limit":      {`"route": "` + strings.Repeat("x", 1<<20) + `"`, "the limit is 1048576 bytes"},
	} {
		t.Run(name, func(t *testing.T) {
			body := []byte(`{"fleet": "` + strings.Repeat("x", uncountedBytes) + `", ` + tc.fields + `}`)
			if err := testLimits().CheckJSON(body); !says(err, tc.want) {
				t.Errorf("as JSON: got %v, want %q", err, tc.want)
			}
			var message hubv1.AllocateRequest
			if err := protojson.Unmarshal(body, &message); err != nil {
				t.Fatal(err)
			}
			data, _ := proto.Marshal(&message) // it has just been decoded
			if err := checkWire(data); !says(err, tc.want) {
				t.Errorf("as protobuf: got %v, want %q", err, tc.want)
			}
		})
	}
}

func TestARefusalCostsLittleMemory(t *testing.T) {
	asJSON := func(body string) func() error {
		data := []byte(body)
		return func() error { return testLimits().CheckJSON(data) }
	}
	asWire := func(field string, count int) func() error {
		data := []byte(strings.Repeat(field, count))
		return func() error { return checkWire(data) }
	}
	for name, tc := range map[string]struct {
		check func() error
		want  string
	}{
		"empty selectors in JSON":      {asJSON(`{"selectors": ` + list("{}", 340_000) + `}`), "selectors: Too many"},
		"empty selectors in protobuf":  {asWire("\x2a\x00", 500_000), "selectors: Too many"},
		"one message given many times": {asWire("\x6a\x00", 500_000), "metadata: Too many"},
		"short lists of short lists":   {asJSON(list(list(list("{}", 60), 60), 60)), "the limit is 500 nested objects"},
		"deep nesting":                 {asJSON(strings.Repeat("[", 1<<20)), "nested too deeply"},
		"JSON that breaks off":         {asJSON(`{"a": "` + strings.Repeat("x", 2*uncountedBytes)), "not JSON"},
		"protobuf that makes no sense": {asWire("\xff", 2*uncountedBytes), "not a valid AllocateRequest"},
	} {
		t.Run(name, func(t *testing.T) {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			err := tc.check()
			runtime.ReadMemStats(&after)
			if spent := after.TotalAlloc - before.TotalAlloc; !says(err, tc.want) || spent > 1<<20 {
				t.Errorf("got %v for %d bytes of memory, want %q for less than the request's limit", err, spent, tc.want)
			}
		})
	}
}
