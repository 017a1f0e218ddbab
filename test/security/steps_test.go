package security_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protojson"

	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	"github.com/regatta-dev/regatta/test/internal/rig"
)

// stall is the one cause for which an agent may drop its stream here: a machine
// so busy that the API server is quiet for seconds.
const stall = "the API server does not answer"

func (s *site) allocateThroughRenewals() {
	t, trust := s.t, filepath.Join(s.t.TempDir(), "ca.crt")
	s.CLI(t, "ca", "bundle", trust)
	first, before := string(must(os.ReadFile(trust))), s.Logs(t, "agent-eu")
	pids := func() string {
		return fmt.Sprint(s.Component(t, "hub-1").PID, s.Component(t, "hub-2").PID, s.Component(t, "agent-eu").PID)
	}
	started := pids()

	// The manual's procedure, for a caller that keeps a copy of the CA.
	rotated := make(chan error, 1)
	go func() {
		rotate := func(step string) error {
			_, err := s.TryCLI(t, "ca", "rotate", step, "--data-dir", filepath.Dir(s.keyFile("ca.crt")), "--ca-file", trust)
			return err
		}
		distribute := func() error {
			_, err := s.TryCLI(t, "ca", "bundle", trust, "--ca-file", trust)
			return err
		}
		rotated <- errors.Join(rotate("add"), distribute(), rotate("switch"), rotate("retire"), distribute())
	}()
	expiries := map[int64]bool{}
	rig.Eventually(t, func() error {
		if err := s.allocate("--ca-file", trust); err != nil && !strings.Contains(s.Logs(t, "agent-eu"), stall) {
			t.Fatal(err)
		}
		if expiry := s.expiry("hub-2"); expiry != 0 {
			expiries[expiry] = true
		}
		if len(expiries) <= 3 || len(rotated) == 0 {
			return fmt.Errorf("the metric has shown the expiries %v; the rotation has ended: %t", expiries, len(rotated) > 0)
		}
		return nil
	})
	if err := <-rotated; err != nil {
		t.Fatal(err)
	}

	if last := string(must(os.ReadFile(trust))); last == first || strings.Count(last, "BEGIN") != 1 {
		t.Errorf("the caller trusts\n%s\nwant only a new CA", last)
	}
	if now := pids(); now != started {
		t.Errorf("the processes were %s, and are %s", started, now)
	}
	for line := range strings.Lines(strings.TrimPrefix(s.Logs(t, "agent-eu"), before)) {
		if strings.Contains(line, "no link to the hub") && !strings.Contains(s.Logs(t, "agent-eu"), stall) {
			t.Errorf("the agent lost its stream: %s", line)
		}
	}
}

func (s *site) callWithACertificate() {
	t, dir := s.t, s.t.TempDir()
	s.callers.issue(t, dir, "matchmaker.example", time.Hour)
	asCaller := []string{"--cert-file", filepath.Join(dir, "tls.crt"), "--key-file", filepath.Join(dir, "tls.key")}
	refused := func() error {
		if _, err := s.TryCLI(t, append([]string{"get", "clusters"}, asCaller...)...); err == nil || !strings.Contains(err.Error(), "no role is bound") {
			return errors.Join(errors.New("the certificate is not refused as unbound"), err)
		}
		return nil
	}
	rig.Eventually(t, refused)

	created, revoked := &hubv1.CreateTokenResponse{}, &hubv1.RevokeTokenResponse{}
	err := protojson.Unmarshal([]byte(s.CLI(t, "token", "create", "mm", "--role", "allocate", "-n", s.ns, "--subject", "matchmaker.example", "-o", "json")), created)
	rig.Eventually(t, func() error { return s.allocate(asCaller...) })
	err = errors.Join(err, protojson.Unmarshal([]byte(s.CLI(t, "token", "revoke", "mm", "-o", "json")), revoked))
	if err != nil || created.GetToken().GetSubject() != "matchmaker.example" || revoked.GetToken().GetName() != "mm" {
		t.Errorf("created %v, revoked %v: %v", created, revoked, err)
	}
	rig.Eventually(t, refused)
}

func (s *site) clusterFile(name string) string {
	return filepath.Join(s.Dir, "data", "clusters", "eu", name)
}

func (s *site) searchTheLogs() {
	secrets := []string{"PRIVATE KEY", strings.Split(string(must(os.ReadFile(s.keyFile("ca.key")))), "\n")[2]}
	for _, token := range []string{
		s.AdminToken(s.t), s.CLI(s.t, "token", "create", "reader", "--role", "view", "-n", s.ns),
		string(must(os.ReadFile(s.keyFile("gossip.key")))), string(must(os.ReadFile(s.clusterFile("join.token")))),
	} {
		secrets = append(secrets, strings.TrimSpace(token[strings.LastIndex(token, ".")+1:]))
	}
	for _, component := range []string{"hub-1", "hub-2", "agent-eu"} {
		for _, secret := range secrets {
			if strings.Contains(s.Logs(s.t, component), secret) {
				s.t.Errorf("%s has logged %s", component, secret)
			}
		}
	}
}

func (s *site) giveTheAgentACertificate() {
	t, dir := s.t, s.t.TempDir()
	shows := func(expiry int64) {
		t.Helper()
		rig.Eventually(t, func() error {
			if got := s.expiry("hub-1"); got != expiry {
				return fmt.Errorf("the hub has the expiry %d, want %d", got, expiry)
			}
			return s.allocate()
		})
	}
	s.Stop(t, "agent-eu")
	expiry := s.agents.issue(t, dir, "eu", time.Hour)
	s.runAgent(t, "--hub-tls-dir", dir, "--hub-ca-file", s.keyFile("ca.crt"), "--join-token-file", filepath.Join(dir, "join.token"))
	shows(expiry)

	time.Sleep(time.Until(time.Unix(expiry, 0).Add(time.Second - time.Hour))) // a new key's certificate must begin in a later second
	expiry = s.agents.issue(t, dir, "eu", 2*time.Hour)
	shows(expiry)

	s.CLI(t, "cluster", "remove", "eu")
	token := s.CLI(t, "token", "create", "--join", "eu")
	if err := os.WriteFile(filepath.Join(dir, "join.token"), []byte(token), 0o600); err != nil {
		t.Fatal(err)
	}
	shows(expiry)
}

// runAgent starts an agent in the place of the sandbox's own.
func (s *site) runAgent(t *testing.T, flags ...string) {
	agent := s.Command(t, append([]string{
		"agent", "--kubeconfig", s.clusterFile("agent.kubeconfig"), "--replica-name", "agent-1", "--lease-duration", "30s",
		"--api-listen", s.Address(t, "agent-eu", "api"), "--sidecar-listen", s.Address(t, "agent-eu", "sidecar"), "--http-listen", s.Address(t, "agent-eu", "http"),
		"--cluster-name", "eu", "--hub", s.Address(t, "hub-1", "api"),
	}, flags...)...)
	agent.Stderr = t.Output()
	if err := agent.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = agent.Wait() }) // the end of the test has killed it
}
