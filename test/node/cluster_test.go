//go:build kubelet && linux

package node

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	"go.etcd.io/etcd/server/v3/embed"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/keyutil"

	"github.com/regatta-dev/regatta/test/internal/rig"
)

const nodeName = "node-1"

// startCluster starts a control plane and one node, which last as long as the test.
func startCluster(t *testing.T) {
	start(t, "containerd", "--config=testdata/containerd.toml")
	startEtcd(t, "etcd", url.URL{Scheme: "http", Host: "127.0.0.1:2379"}, transport.TLSInfo{})
	serving := newIdentity(t, pkix.Name{CommonName: "serving"}, nodeIP, kubernetesIP)
	admin := newIdentity(t, pkix.Name{CommonName: "admin", Organization: []string{"system:masters"}})
	proxy := newIdentity(t, pkix.Name{CommonName: "front-proxy"})
	start(t, "kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", "--authorization-mode=RBAC",
		"--advertise-address="+nodeIP, "--service-cluster-ip-range="+serviceRange,
		"--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
		"--tls-cert-file="+serving.cert, "--tls-private-key-file="+serving.key, "--client-ca-file="+admin.cert,
		"--service-account-issuer=https://kubernetes.default.svc", "--service-account-key-file="+serving.key, "--service-account-signing-key-file="+serving.key,
		"--proxy-client-cert-file="+proxy.cert, "--proxy-client-key-file="+proxy.key, "--requestheader-client-ca-file="+proxy.cert,
		"--requestheader-allowed-names=front-proxy", "--requestheader-username-headers=X-Remote-User", "--requestheader-group-headers=X-Remote-Group",
		"--kubelet-client-certificate="+admin.cert, "--kubelet-client-key="+admin.key, "--kubelet-preferred-address-types=InternalIP")
	must(t, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"node": {Server: "https://" + nodeIP + ":6443", CertificateAuthority: serving.cert}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"admin": {ClientCertificate: admin.cert, ClientKey: admin.key}},
		Contexts:       map[string]*clientcmdapi.Context{"node": {Cluster: "node", AuthInfo: "admin"}},
		CurrentContext: "node",
	}, os.Getenv("KUBECONFIG")))

	for _, tarball := range []string{"bin/node/idle.tar", "bin/node/regatta.tar"} {
		until(t, "ctr", "--namespace=k8s.io", "images", "import", inCheckout(tarball))
	}
	until(t, "kubectl", "get", "--raw=/readyz")
	kubeconfig := "--kubeconfig=" + os.Getenv("KUBECONFIG")
	start(t, "kube-controller-manager", kubeconfig, "--leader-elect=false", "--secure-port=0", "--kube-api-qps=500", "--kube-api-burst=500", "--root-ca-file="+serving.cert,
		"--flex-volume-plugin-dir=/var/lib/kubelet/volume-plugins")
	startDNS(t)
	start(t, "kube-scheduler", kubeconfig, "--leader-elect=false", "--secure-port=0")
	start(t, "kubelet", kubeconfig, "--config=testdata/kubelet.yaml", "--hostname-override="+nodeName, "--node-ip="+nodeIP,
		"--client-ca-file="+admin.cert)
	until(t, "kubectl", "wait", "--for=condition=Ready", "node/"+nodeName)
	// The size of the table of connections is the whole machine's, so it is left alone.
	start(t, "kube-proxy", kubeconfig, "--hostname-override="+nodeName, "--cluster-cidr="+podRange, "--oom-score-adj=0", "--conntrack-max-per-core=0")
}

// startDNS answers for the cluster's Services.
func startDNS(t *testing.T) {
	config := fmt.Sprintf("cluster.local {\n bind %s\n kubernetes {\n  kubeconfig %s node\n }\n}\n", nodeIP, os.Getenv("KUBECONFIG"))
	must(t, os.WriteFile(statePath("Corefile"), []byte(config), 0o600))
	start(t, "coredns", "-conf="+statePath("Corefile"))
}

func startEtcd(t *testing.T, name string, address url.URL, security transport.TLSInfo) {
	config := embed.NewConfig()
	config.Dir, config.UnsafeNoFsync, config.LogOutputs = statePath(name), true, []string{logPath(name + ".log")}
	config.ListenClientUrls, config.ListenPeerUrls, config.ClientTLSInfo = []url.URL{address}, nil, security
	config.EnableGRPCGateway = false
	etcd, err := embed.StartEtcd(config)
	must(t, err)
	t.Cleanup(etcd.Close)
}

// start runs a program until the test ends, and fails the test if it stops sooner.
func start(t *testing.T, program string, args ...string) {
	log, err := os.Create(logPath(program + ".log"))
	must(t, err)
	defer log.Close()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Stdout, cmd.Stderr = log, log
	must(t, cmd.Start())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if err := cmd.Wait(); t.Context().Err() == nil {
			t.Errorf("%s stopped (%v): see %s", program, err, log.Name())
		}
	}()
	t.Cleanup(func() { <-ended })
}

// An identity is a certificate that is its own authority, for a server or a client.
type identity struct{ cert, key string }

func newIdentity(t *testing.T, subject pkix.Name, addresses ...string) identity {
	template := &x509.Certificate{
		Subject: subject, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		IsCA: true, BasicConstraintsValid: true,
		KeyUsage:    x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	for _, address := range addresses {
		template.IPAddresses = append(template.IPAddresses, net.ParseIP(address))
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	must(t, err)
	id := identity{cert: statePath(subject.CommonName + ".crt"), key: statePath(subject.CommonName + ".key")}
	must(t, errors.Join(os.WriteFile(id.cert, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o600), os.WriteFile(id.key, keyPEM, 0o600)))
	return id
}

// try runs a program in the top folder of the checkout. An error holds its standard error.
func try(t *testing.T, input, program string, args ...string) (string, error) {
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Stdin = rig.Root(), strings.NewReader(input)
	output, err := rig.Output(cmd)
	return strings.TrimSpace(output), err
}

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	output, err := try(t, "", program, args...)
	must(t, err)
	return output
}

// until runs a program until it succeeds.
func until(t *testing.T, program string, args ...string) {
	t.Helper()
	rig.Eventually(t, func() error {
		if t.Failed() {
			t.FailNow() // a part of the cluster has stopped
		}
		_, err := try(t, "", program, args...)
		return err
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
