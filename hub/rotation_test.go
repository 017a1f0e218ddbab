package hub_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/regatta-dev/regatta/hub"
	"github.com/regatta-dev/regatta/hub/internal/pki"
	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

// caFiles is the contents of ca.crt and ca.key.
type caFiles struct{ Certificates, Keys []byte }

func (c caFiles) rotate(step pki.Step) (next caFiles, err error) {
	next.Certificates, next.Keys, err = must(pki.Parse(c.Certificates, c.Keys)).Rotate(step)
	return next, err
}

func (c caFiles) pins() (signer string, trusted []string) {
	authority := must(pki.Parse(c.Certificates, c.Keys))
	return pki.Pin(authority.Signer()), authority.Pins()
}

func (h *testHub) ca() caFiles {
	read := func(name string) []byte { return must(os.ReadFile(filepath.Join(h.cfg.DataDir, name))) }
	return caFiles{Certificates: read("ca.crt"), Keys: read("ca.key")}
}

// load returns once the replica has loaded the files. Its callers then trust what they hold.
func (h *testHub) load(ca caFiles) {
	h.t.Helper()
	// In this order, a replica that shows the new pins has the new keys too.
	save(h.t, filepath.Join(h.cfg.DataDir, "ca.key"), ca.Keys)
	save(h.t, filepath.Join(h.cfg.DataDir, "ca.crt"), ca.Certificates)
	signer, trusted := ca.pins()
	eventually(h.t, "the CA to be loaded", func() bool {
		return h.rotation().GetSigner() == signer && slices.Equal(h.rotation().GetTrusted(), trusted)
	})
	h.roots = x509.NewCertPool()
	h.roots.AppendCertsFromPEM(ca.Certificates)
}

func (h *testHub) rotation() *hubv1.Rotation {
	return must(hubv1.NewAuthorityClient(h.admin).GetRotation(h.t.Context(), &hubv1.GetRotationRequest{}))
}

// awaitBehind waits until just these holders, and two replicas in all, hold the rotation up.
func (h *testHub) awaitBehind(want string) {
	h.t.Helper()
	eventually(h.t, "only these to be behind: "+want, func() bool {
		var behind []string
		replicas := 0
		for _, holder := range h.rotation().GetHolders() {
			if holder.GetBehind() != "" {
				behind = append(behind, holder.GetName())
			}
			if holder.GetKind() == "replica" {
				replicas++
			}
		}
		return replicas == 2 && strings.Join(behind, " ") == want
	})
}

// catchUp does what an agent does every few seconds, until the hub is content.
func (h *testHub) catchUp(cert tls.Certificate, trusted []string) tls.Certificate {
	uplink := uplinkv1.NewUplinkClient(h.dial("", cert))
	if !must(uplink.Check(h.t.Context(), &uplinkv1.CheckRequest{Trusted: trusted})).GetRenew() {
		h.t.Fatal("the hub does not ask for a renewal")
	}
	block, _ := pem.Decode(must(uplink.Renew(h.t.Context(), &uplinkv1.RenewRequest{})).GetCertificate())
	fresh := tls.Certificate{Certificate: [][]byte{block.Bytes}, PrivateKey: cert.PrivateKey}
	uplink = uplinkv1.NewUplinkClient(h.dial("", fresh))
	eventually(h.t, "the new certificate to be noted", func() bool {
		h.check(uplink, trusted)
		return slices.ContainsFunc(h.rotation().GetHolders(), func(holder *hubv1.Rotation_Holder) bool {
			return holder.GetKind() == "cluster" && holder.GetIssuer() == h.rotation().GetSigner()
		})
	})
	return fresh
}

// check is slow enough to repeat within a cluster's allowance.
func (h *testHub) check(uplink uplinkv1.UplinkClient, trusted []string) {
	time.Sleep(100 * time.Millisecond)
	must(uplink.Check(h.t.Context(), &uplinkv1.CheckRequest{Trusted: trusted}))
}

func TestTheCAIsRotatedUnderRunningReplicas(t *testing.T) {
	t.Parallel()
	s := newReplicaSet(t)
	s.changes = []func(*hub.Config){func(cfg *hub.Config) { cfg.ReplicaName = "a" }}
	a := s.add()
	copied := t.TempDir()
	for _, name := range []string{"ca.crt", "ca.key", "admin.token", "gossip.key"} {
		save(t, filepath.Join(copied, name), must(os.ReadFile(filepath.Join(s.dataDir, name))))
	}
	s.changes, s.dataDir = []func(*hub.Config){func(cfg *hub.Config) { cfg.ReplicaName = "b" }}, copied
	b := s.add()
	eu, us := a.join("eu", fleets{"arena": 9}), a.join("us", fleets{})
	awaitEU(9, b)
	oldRoots, oldToken := a.roots, a.joinToken("ap")

	added := must(a.ca().rotate("add"))
	a.load(added)
	a.awaitBehind("b")
	b.load(added)
	a.awaitBehind("")
	if a.shows(&tls.Config{RootCAs: oldRoots}) == nil {
		t.Error("a caller that has yet to hear of the new CA is shut out")
	}

	switched := must(added.rotate("switch"))
	a.load(switched)
	a.awaitBehind("b eu us")
	pinned := &tls.Config{RootCAs: oldRoots, NextProtos: []string{"h2", uplinkv1.AuthorityProtocol(strings.Split(oldToken, ".")[2])}}
	if a.shows(pinned) == nil || a.shows(&tls.Config{RootCAs: oldRoots}) != nil {
		t.Error("the old CA should be shown to those that ask for it, and to no others")
	}
	signer, trusted := switched.pins()
	if pin := strings.Split(a.joinToken("ap"), ".")[2]; pin != signer {
		t.Errorf("a new join token pins %s, want %s", pin, signer)
	}
	fresh := a.catchUp(eu.cert, trusted)
	block, _ := pem.Decode(must(uplinkv1.NewUplinkClient(b.dial("", fresh)).Renew(t.Context(), &uplinkv1.RenewRequest{})).GetCertificate())
	if issuer := must(x509.ParseCertificate(block.Bytes)).Issuer; issuer.String() == eu.cert.Leaf.Issuer.String() {
		t.Errorf("the replica that has yet to switch moved eu back to %s", issuer)
	}
	b.load(switched)
	a.awaitBehind("us")
	b.awaitBehind("us")

	retired := must(switched.rotate("retire"))
	a.load(retired)
	b.load(retired)
	<-us.streams[0].ended
	if err := a.speak(fresh, &uplinkv1.AgentMessage{Sequence: 2}); status.Code(err) != codes.InvalidArgument {
		t.Errorf("the new certificate got %v, want only its message refused", err)
	}
	b.mustAllocate(arena()) // over the replicas' connection and the agent's stream, both older than the CA
	awaitEU(8, s.add())
}

func TestTheAdminTokenIsReplacedWithNoRestart(t *testing.T) {
	t.Parallel()
	h := startHub(t)
	watch := must(hubv1.NewViewsClient(h.admin).WatchClusters(t.Context(), &hubv1.ListClustersRequest{}))
	must(watch.Recv())
	const replacement = "a-new-token-that-is-long-enough"
	save(t, filepath.Join(h.cfg.DataDir, "admin.token"), []byte(replacement+"\r\n"))
	wantCode(t, endOf(watch), codes.Unauthenticated)
	must(hubv1.NewTokensClient(h.dial(replacement)).ListTokens(t.Context(), &hubv1.ListTokensRequest{}))
}
