package kubeapi_test

import (
	"context"
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/regatta-dev/regatta/agent/internal/allocapi/kubeapi"
)

// published is the API server's ConfigMap, which cannot be read while it is nil.
type published struct {
	client.Reader
	data map[string]string
}

func (p *published) Get(_ context.Context, _ client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	if p.data == nil {
		return errors.New("the API server is away")
	}
	into.(*corev1.ConfigMap).Data = p.data
	return nil
}

func selfSigned(t *testing.T, name string) (connection *tls.ConnectionState, pem string) {
	t.Helper()
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		t.Fatal(err)
	}
	certificate, err := cert.NewSelfSignedCACert(cert.Config{CommonName: name}, key)
	if err != nil {
		t.Fatal(err)
	}
	encoded, err := cert.EncodeCertificates(certificate)
	if err != nil {
		t.Fatal(err)
	}
	return &tls.ConnectionState{PeerCertificates: []*x509.Certificate{certificate}}, string(encoded)
}

func TestTheFrontProxyIsKnownByWhatTheAPIServerPublishes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const roots, names = "requestheader-client-ca-file", "requestheader-allowed-names"
		old, oldPEM := selfSigned(t, "proxy")
		renewed, renewedPEM := selfSigned(t, "proxy")
		settings := &published{}
		proxy := &kubeapi.FrontProxy{Reader: settings}

		for _, step := range []struct {
			name     string
			data     map[string]string
			after    time.Duration
			caller   *tls.ConnectionState
			accepted bool
		}{
			{"nobody, before the settings are read", nil, 0, old, false},
			{"any name, if none is listed", map[string]string{roots: oldPEM}, 2 * time.Second, old, true},
			{"the same caller while they cannot be read", nil, time.Hour, old, true},
			{"a renewed authority, promptly", map[string]string{roots: renewedPEM, names: `["proxy"]`}, 2 * time.Second, renewed, true},
			{"the old one no longer", nil, 0, old, false},
			{"a name that is no longer listed", map[string]string{roots: renewedPEM, names: `["other"]`}, time.Minute, renewed, false},
		} {
			settings.data = step.data
			time.Sleep(step.after)
			if err := proxy.Verify(t.Context(), step.caller); (err == nil) != step.accepted {
				t.Errorf("%s: Verify() = %v", step.name, err)
			}
		}
	})
}
