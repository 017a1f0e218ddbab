package enrol

import (
	"context"
	"crypto/rand"
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
)

// Given names the files of a certificate that someone else issues and renews.
type Given struct {
	// Dir holds tls.crt and tls.key. With none, the hub issues the certificate.
	Dir string
	// CAFile holds the hub's CA.
	CAFile string
}

// read reads the files afresh. The certificate must be for cluster.
func (g Given) read(cluster string) (*Credential, error) {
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
	if cred.Cluster() != cluster {
		return nil, fmt.Errorf("the certificate in %s has the common name %q, and this cluster is %q", g.Dir, cred.Cluster(), cluster)
	}
	return cred, nil
}

// obtainGiven spends a join token only if the certificate was refused: that is
// how a cluster that was removed comes back, whatever its issuer.
func (e *Enroller) obtainGiven(ctx context.Context, hub string) (*Credential, error) {
	cred, err := e.opts.Given.read(e.opts.Cluster)
	if err != nil || !e.refused {
		return cred, err
	}
	token, err := readJoinToken(e.opts.JoinTokenFile)
	if err != nil || token.cluster != e.opts.Cluster {
		return cred, nil //nolint:nilerr // without a token, the certificate gets another turn
	}
	e.refused = false // if the token fails too, the certificate gets another turn
	request, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, cred.pair.PrivateKey)
	if err != nil {
		return nil, fmt.Errorf("sign a request with the key in %s: %w", e.opts.Given.Dir, err)
	}
	_, err = join(ctx, hub, token, request)
	return cred, err
}
