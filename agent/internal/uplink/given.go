package uplink

import (
	"context"
	"crypto/rand"
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"

	uplinkv1 "github.com/regatta-dev/regatta/proto/regatta/uplink/v1"
)

// Given names the files of a certificate that someone else issues and renews.
type Given struct {
	// Dir holds tls.crt and tls.key. With none, the hub issues the certificate.
	Dir string
	// CAFile holds the hub's CA.
	CAFile string
}

// read reads the files afresh. The certificate must be for cluster.
func (g Given) read(cluster string) (*credential, error) {
	data := map[string][]byte{}
	for key, path := range map[string]string{
		keyCertificate: filepath.Join(g.Dir, keyCertificate), keyKey: filepath.Join(g.Dir, keyKey), keyAuthorities: g.CAFile,
	} {
		var err error
		if data[key], err = os.ReadFile(path); err != nil {
			return nil, fmt.Errorf("read the cluster's certificate: %w", err)
		}
	}
	cred, err := parseCredential(data)
	if err != nil {
		return nil, fmt.Errorf("in %s and %s: %w", g.Dir, g.CAFile, err)
	}
	if cred.cluster() != cluster {
		return nil, fmt.Errorf("the certificate in %s has the common name %q, and this cluster is %q", g.Dir, cred.cluster(), cluster)
	}
	return cred, nil
}

// obtainGiven spends a join token only if the certificate was refused: that is
// how a cluster that was removed comes back, whatever its issuer.
func (k *keeper) obtainGiven(ctx context.Context, hub string) (*credential, error) {
	cred, err := k.given.read(k.cluster)
	if err != nil || !k.refused {
		return cred, err
	}
	token, err := readJoinToken(k.tokenFile)
	if err != nil || token.cluster != k.cluster {
		return cred, nil //nolint:nilerr // without a token, the certificate gets another turn
	}
	k.refused = false // if this fails too, likewise
	request, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, cred.pair.PrivateKey)
	if err != nil {
		return nil, fmt.Errorf("sign a request with the key in %s: %w", k.given.Dir, err)
	}
	_, err = join(ctx, hub, token, request)
	return cred, err
}

func join(ctx context.Context, hub string, token joinToken, request []byte) (*uplinkv1.Credential, error) {
	conn, err := dial(hub, token.tls())
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	issued, err := uplinkv1.NewUplinkClient(conn).Enrol(ctx, &uplinkv1.EnrolRequest{JoinToken: token.text, CertificateRequest: request})
	if err != nil {
		return nil, fmt.Errorf("join the hub: %w", err)
	}
	return issued, nil
}
