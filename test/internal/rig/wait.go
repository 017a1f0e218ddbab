package rig

import (
	"context"
	"net"
	"testing"
	"time"
)

const (
	// Timeout bounds every wait. It is long because a loaded machine is slow,
	// and costs nothing when a test passes.
	Timeout    = 2 * time.Minute
	firstPause = 20 * time.Millisecond
	lastPause  = 250 * time.Millisecond
)

// Eventually waits until check passes, or fails the test with its last error.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	deadline := time.Now().Add(Timeout)
	for pause := firstPause; ; pause = min(2*pause, lastPause) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("still failing after %s: %v", Timeout, err)
		}
		time.Sleep(pause)
	}
}

// Consistently fails the test if check fails at any time in the period, its end included.
func Consistently(t testing.TB, period time.Duration, check func() error) {
	t.Helper()
	for began := time.Now(); ; time.Sleep(lastPause / 2) {
		elapsed := time.Since(began)
		if err := check(); err != nil {
			t.Fatalf("stopped holding after %s: %v", elapsed.Round(time.Millisecond), err)
		}
		if elapsed >= period {
			return
		}
	}
}

// Exchange sends a datagram to a game, again if need be, and returns its answer.
func Exchange(t testing.TB, address, text string) string {
	t.Helper()
	connection, err := new(net.Dialer).DialContext(contextOf(t), "udp", address)
	must(t, err)
	defer connection.Close()
	answer := make([]byte, 64<<10)
	var n int
	Eventually(t, func() error {
		must(t, connection.SetDeadline(time.Now().Add(5*time.Second)))
		if _, err = connection.Write([]byte(text)); err == nil {
			n, err = connection.Read(answer)
		}
		return err
	})
	return string(answer[:n])
}

// contextOf lets helpers work in clean-ups too, when the test's own context has ended.
func contextOf(t testing.TB) context.Context {
	if ctx := t.Context(); ctx.Err() == nil {
		return ctx
	}
	return context.WithoutCancel(t.Context())
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
