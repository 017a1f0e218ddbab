package sidecar

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"strconv"
)

// probe asks the sidecar that runs in this Pod whether it is serving.
func probe(ctx context.Context, pod PodConfig) error {
	address := net.JoinHostPort(cmp.Or(pod.HealthAddress, "localhost"), strconv.Itoa(pod.HealthPort))
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/healthz", nil)
	if err != nil {
		return fmt.Errorf("probe the sidecar: %w", err)
	}
	// A bare transport ignores any proxy that the Pod's variables name.
	response, err := new(http.Transport).RoundTrip(request)
	if err != nil {
		return fmt.Errorf("probe the sidecar: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("probe the sidecar: %s answered %s", address, response.Status)
	}
	return nil
}
