package replicas_test

import (
	"crypto/tls"
	"io"
	"net/http"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"

	sidecarv1 "github.com/regatta-dev/regatta/proto/regatta/sidecar/v1"
)

func TestTheAgentDecodesNoMegabyteOfEmptyObjects(t *testing.T) {
	const many, want = 300_000, "nested objects"
	unverified := &tls.Config{InsecureSkipVerify: true}

	conn, err := grpc.NewClient(sandbox.Address(t, "agent-eu", "sidecar"), grpc.WithTransportCredentials(credentials.NewTLS(unverified)))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	stream, err := sidecarv1.NewReplicaServiceClient(conn).ReportPresence(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	report := &sidecarv1.PresenceReport{}
	report.ProtoReflect().SetUnknown([]byte(strings.Repeat("\x12\x00", many))) // empty entries of its map
	_ = stream.Send(report)                                                    // Recv has the reason for a failure
	if _, err := stream.Recv(); status.Code(err) != codes.InvalidArgument || !strings.Contains(err.Error(), want) {
		t.Errorf("the sidecars' port answered %v, want %q", err, want)
	}

	review := `{"request": {"object": {"spec": {"containers": [` + strings.Repeat("{},", many) + `{}]}}}}`
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "https://"+sandbox.Address(t, "agent-eu", "api")+"/admission/validate", strings.NewReader(review))
	if err != nil {
		t.Fatal(err)
	}
	response, err := (&http.Transport{TLSClientConfig: unverified, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusBadRequest || !strings.Contains(string(body), want) {
		t.Errorf("the webhook answered %s %.200s, want %q", response.Status, body, want)
	}
}
