package server

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"
)

func TestABodyThatNeverArrivesIsGivenUpOn(t *testing.T) {
	for known, want := range map[bool]int{true: http.StatusRequestTimeout, false: http.StatusUnauthorized} {
		refusing := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) })
		server := httptest.NewServer(boundBodies(refusing, func(*http.Request) bool { return known }, 50*time.Millisecond))
		t.Cleanup(server.Close)
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", server.Listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close() })
		fmt.Fprint(conn, "POST / HTTP/1.1\r\nHost: hub\r\nContent-Length: 100\r\n\r\n{")
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil {
			t.Fatal(err)
		}
		_ = response.Body.Close()
		if response.StatusCode != want {
			t.Errorf("a caller that is known (%t) got %s, want %d", known, response.Status, want)
		}
	}
}
