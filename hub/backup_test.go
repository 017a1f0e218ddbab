package hub_test

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"testing"

	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

func (h *testHub) backup() (content []byte) {
	stream := must(hubv1.NewBackupsClient(h.admin).Backup(h.t.Context(), &hubv1.BackupRequest{}))
	for {
		piece, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return content
		}
		content = append(content, must(piece, err).GetData()...)
	}
}

func (h *testHub) restore(content []byte, dryRun bool) (*hubv1.RestoreResponse, error) {
	stream := must(hubv1.NewBackupsClient(h.admin).Restore(h.t.Context()))
	for piece := range slices.Chunk(content, 100<<10) {
		_ = stream.Send(&hubv1.RestoreRequest{Data: piece, DryRun: dryRun}) // the reply has the cause
	}
	return stream.CloseAndRecv()
}

func (h *testHub) mustRestore(content []byte, want ...string) {
	h.t.Helper()
	var got []string
	for _, c := range must(h.restore(content, false)).GetChanges() {
		got = append(got, c.GetKind()+" "+path.Join(c.GetNamespace(), c.GetName())+" "+c.GetResult())
	}
	if !slices.Equal(got, want) {
		h.t.Errorf("the restore reports %q, want %q", got, want)
	}
}

// onEmptyEtcd returns the same hub, once it has lost all its data.
func (h *testHub) onEmptyEtcd() (*testHub, *testEtcd) {
	h.stop()
	etcd, cfg := startEtcd(h.t), h.cfg
	etcd.use(&cfg)
	return runHub(h.t, cfg), etcd
}

func (h *testHub) knows(token string) bool {
	_, err := hubv1.NewViewsClient(h.dial(token)).ListClusters(h.t.Context(), &hubv1.ListClustersRequest{})
	return err == nil
}

func (e *testEtcd) put(t *testing.T, key, value string) {
	client := v3client.New(e.server.Server)
	defer client.Close()
	must(client.Put(t.Context(), "/regatta/"+key, value))
}

func routePolicy(name, fleet string) string {
	return fmt.Sprintf("{apiVersion: regatta.dev/v1, kind: AllocationRoute, metadata: {name: %s, namespace: games}, spec: {fleets: [{name: %s}]}}", name, fleet)
}

func TestARestoreUndoesNoRevocationAndDeletesNoPolicy(t *testing.T) {
	t.Parallel()
	h := startHub(t)
	eu, us := h.join("eu", fleets{"arena": 5}), h.join("us", fleets{})
	leaked := h.newToken("matchmaker", "view", "*")
	h.apply(routePolicy("ranked", "arena"))
	h.control(hubv1.ControlClustersRequest_ACTION_DRAIN, "eu")
	backup := h.backup()

	must(hubv1.NewTokensClient(h.admin).RevokeToken(t.Context(), &hubv1.RevokeTokenRequest{Name: "matchmaker"}))
	since := h.newToken("since", "view", "*")
	h.control(hubv1.ControlClustersRequest_ACTION_REMOVE, "us")
	h.control(hubv1.ControlClustersRequest_ACTION_UNCORDON, "eu")
	h.apply(routePolicy("ranked", "mistake") + "\n---\n" + routePolicy("casual", "arena"))
	answered := h.mustAllocate(withID(arena(), "match"))

	h.mustRestore(backup, "Token matchmaker revoked", "Membership eu unchanged", "Membership us kept", "AllocationRoute games/ranked restored")
	if h.knows(leaked) || !h.knows(since) {
		t.Error("the tokens were rolled back")
	}
	wantCode(t, h.speak(us.cert, &uplinkv1.AgentMessage{Sequence: 1}), codes.Unauthenticated)
	for _, route := range []string{"ranked", "casual"} {
		h.mustAllocate(&hubv1.AllocateRequest{Namespace: namespace, Route: route})
	}
	if again := h.mustAllocate(withID(arena(), "match")); again.GetGameServerName() != answered.GetGameServerName() || len(eu.live()) != 3 {
		t.Errorf("a repeat got %s, want %s; live: %v", again.GetGameServerName(), answered.GetGameServerName(), eu.live())
	}
}

func TestARestoreFillsAnEmptyHub(t *testing.T) {
	t.Parallel()
	h := startHub(t)
	eu, us := h.join("eu", fleets{"arena": 5}), h.join("us", fleets{})
	kept, leaked := h.newToken("kept", "view", "*"), h.newToken("leaked", "view", "*")
	older := h.backup()
	must(hubv1.NewTokensClient(h.admin).RevokeToken(t.Context(), &hubv1.RevokeTokenRequest{Name: "leaked"}))
	h.control(hubv1.ControlClustersRequest_ACTION_REMOVE, "us")
	h.applyRoute("fleets: [{name: arena}]", "eu")
	eu.do(func() { eu.stall = true })
	done := h.begin(t.Context(), withID(arena(), "open"))
	eventually(t, "the attempt", func() bool { return len(eu.live()) == 1 })
	h.control(hubv1.ControlClustersRequest_ACTION_CORDON, "eu")
	newer := h.backup()
	eu.do(func() { eu.stall = false })
	<-done

	h, etcd := h.onEmptyEtcd()
	us.connect(h)
	eventually(t, "the removed cluster to register itself", func() bool { return etcd.dump(t, "clusters/us") != "" })
	if must(h.restore(newer, true)); h.knows(kept) {
		t.Error("a dry run restored a token")
	}
	h.mustRestore(older, "Token kept restored", "Token leaked restored", "Membership eu restored", "Membership us unchanged")
	h.mustRestore(newer, "Token kept unchanged", "Token leaked revoked", "Membership eu unchanged", "Membership us revoked",
		"Cluster eu restored", "Cordon eu restored", "AllocationRoute games/ranked restored")
	<-us.streams[1].ended
	if !h.knows(kept) || h.knows(leaked) || !h.eu().GetCordoned() {
		t.Errorf("kept works: %t, leaked works: %t, eu is %v", h.knows(kept), h.knows(leaked), h.eu())
	}
	if back := etcd.dump(t, "attempts/") + etcd.dump(t, "requests/"); back != "" {
		t.Errorf("an attempt that was open in the backup came back, and would have its match ended: %s", back)
	}
}

// resealed gives edited lines a checksum that fits.
func resealed(backup []byte, old, replacement string) []byte {
	body := bytes.Replace(backup[:bytes.LastIndex(backup, []byte(`{"sha256"`))], []byte(old), []byte(replacement), 1)
	return fmt.Appendf(body, "{\"sha256\":\"%x\"}\n", sha256.Sum256(body))
}

func TestABadBackupIsRefusedWhole(t *testing.T) {
	t.Parallel()
	good := format1("hub.backup")
	etcd := startEtcd(t)
	h := startHub(t, etcd.use)
	lastRecord := bytes.LastIndex(good, []byte(`{"key"`))
	for name, tc := range map[string]struct {
		content []byte
		want    string
	}{
		"empty":              {nil, "not a file from 'regatta backup'"},
		"a policy file":      {[]byte(arenaPolicy), "not a file from 'regatta backup'"},
		"cut within a line":  {good[:len(good)-30], "cut short"},
		"cut between lines":  {good[:lastRecord], "cut short"},
		"edited":             {bytes.Replace(good, []byte(`"allocate"`), []byte(`"admin"`), 1), "checksum does not match"},
		"newer":              {resealed(good, `"format":1`, `"format":2`), "format 2, and this hub reads only up to format 1"},
		"with an attempt":    {resealed(good, `"tokens/matchmaker"`, `"attempts/open"`), `key "attempts/open": this hub restores no such key`},
		"with half a record": {resealed(good, `"policy":{`, `"other":{`), "its value is incomplete"},
	} {
		_, err := h.restore(tc.content, false)
		if status.Code(err) != codes.InvalidArgument || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("a file that is %s got %v, want %q", name, err, tc.want)
		}
	}
	if stored := etcd.dump(t, "policies/") + etcd.dump(t, "tokens/") + etcd.dump(t, "clusters/"); stored != "" {
		t.Errorf("refused files left this behind:\n%s", stored)
	}
	fromWindows := "\ufeff" + strings.ReplaceAll(string(good), "\n", "\r\n") + "\r\n"
	if report, err := h.restore([]byte(fromWindows), false); err != nil || !report.GetOtherAuthority() {
		t.Errorf("another hub's file, saved on Windows, got %v, %v", report, err)
	}
}

func TestABackupMayBeLargerThanOneTransaction(t *testing.T) {
	t.Parallel()
	h := startHub(t)
	const count = 70
	for n := range count {
		h.apply(strings.NewReplacer("name: arena", fmt.Sprint("name: arena-", n), "image: v1", "image: v1, args: ["+strings.Repeat("x", 30<<10)+"]").Replace(arenaPolicy))
	}
	backup := h.backup()
	h, etcd := h.onEmptyEtcd()
	must(h.restore(backup, false))
	listed := must(hubv1.NewPolicyServiceClient(h.admin).ListGlobalFleets(t.Context(), &hubv1.ListGlobalFleetsRequest{}))
	if len(backup) < 2<<20 || len(listed.GetGlobalFleets()) != count || etcd.dump(t, "policies/restoring") != "" {
		t.Errorf("of %d bytes, %d fleets came back, want %d and the restore ended", len(backup), len(listed.GetGlobalFleets()), count)
	}
}

func TestAnInterruptedRestoreHoldsPoliciesStillUntilItIsRepeated(t *testing.T) {
	t.Parallel()
	etcd := startEtcd(t)
	h := startHub(t, etcd.use)
	h.apply(arenaPolicy)
	backup := h.backup()
	h.stop()
	etcd.put(t, "policies/restoring", "")
	h = h.restart()
	h.join("eu", fleets{"arena": 1})

	policies := hubv1.NewPolicyServiceClient(h.admin)
	arenaNow := func() *hubv1.GlobalFleet {
		return must(policies.ListGlobalFleets(t.Context(), &hubv1.ListGlobalFleetsRequest{})).GetGlobalFleets()[0]
	}
	_, err := policies.Apply(t.Context(), &hubv1.ApplyRequest{Files: []*hubv1.PolicyFile{{Name: "arena.yaml", Text: arenaPolicy}}})
	wantCode(t, err, codes.FailedPrecondition)
	_, err = must(hubv1.NewBackupsClient(h.admin).Backup(t.Context(), &hubv1.BackupRequest{})).Recv()
	wantCode(t, err, codes.FailedPrecondition)
	h.mustAllocate(arena())
	if got := arenaNow(); got.GetState() != "Blocked" || got.GetConditions()[0].GetType() != "Restoring" || len(got.GetClusters()) > 0 {
		t.Errorf("the GlobalFleet is %v, want it blocked and not placed", got)
	}
	must(h.restore(backup, false))
	eventually(t, "eu to get a share", func() bool { return len(arenaNow().GetClusters()) == 1 })
}

func TestRestoredLabelsMoveNoFleetThatTheBackupLacks(t *testing.T) {
	t.Parallel()
	h := startHub(t)
	h.joinSwarm(1)
	name := must(hubv1.NewViewsClient(h.admin).ListClusters(t.Context(), &hubv1.ListClustersRequest{})).GetClusters()[0].GetName()
	label := func(region string) {
		h.apply(fmt.Sprintf("{apiVersion: regatta.dev/v1, kind: Cluster, metadata: {name: %s, labels: {region: %s}}}", name, region))
	}
	reads := func(state string) func() bool {
		return func() bool {
			return must(hubv1.NewPolicyServiceClient(h.admin).ListGlobalFleets(t.Context(), &hubv1.ListGlobalFleetsRequest{})).GetGlobalFleets()[0].GetState() == state
		}
	}
	label("us")
	backup := h.backup()
	label("eu")
	h.apply(strings.Replace(arenaPolicy, "capacity:", "placement: {regions: {eu: 1}}, capacity:", 1))
	eventually(t, "the fleet to be placed", reads("Ready"))

	h.mustRestore(backup, "Membership "+name+" unchanged", "GlobalFleet games/arena held", "Cluster "+name+" restored")
	eventually(t, "the fleet to wait", reads("Diverged"))
}

func TestARestoreKeepsAFleetThatTheBackupHasAsDeleted(t *testing.T) {
	t.Parallel()
	h := startHub(t)
	h.apply(arenaPolicy)
	h.mustRestore(resealed(h.backup(), `"uid":`, `"deletion":"Remove","uid":`), "GlobalFleet games/arena kept")
}
