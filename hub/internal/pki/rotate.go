package pki

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"slices"

	"github.com/regatta-dev/regatta/internal/tlsfiles"
)

// Step is one step in the rotation of the authority. If every replica and cluster
// has seen each step before the next is taken, none meets a CA that it does not trust.
type Step string

// The steps, in order.
const (
	// StepAdd makes a second CA, which is trusted but signs nothing.
	StepAdd Step = "add"
	// StepSwitch has the new CA sign.
	StepSwitch Step = "switch"
	// StepRetire drops every CA but the one that signs.
	StepRetire Step = "retire"
)

// NextStep reads the state of a rotation from the files: a new CA's certificate comes last.
func (a *Authority) NextStep() Step {
	switch {
	case len(a.issuers) == 1:
		return StepAdd
	case a.Signer().Equal(a.certs[len(a.certs)-1]):
		return StepRetire
	}
	return StepSwitch
}

// Rotate returns the contents of CertFile and KeyFile after step, which must be the next.
func (a *Authority) Rotate(step Step) (certPEM, keyPEM []byte, err error) {
	switch next := a.NextStep(); {
	case step != next:
		return nil, nil, fmt.Errorf("the next step of the rotation is %s, not %.20s", next, step)
	case step == StepRetire:
		keyPEM, err = keysPEM(a.issuers[:1])
		return tlsfiles.CertPEM(a.Signer()), keyPEM, err
	case step == StepSwitch:
		last := len(a.issuers) - 1
		keyPEM, err = keysPEM(slices.Concat(a.issuers[last:], a.issuers[:last]))
		return a.PEM(), keyPEM, err
	}
	if keyPEM, err = keysPEM(a.issuers); err != nil {
		return nil, nil, err
	}
	key, err := tlsfiles.NewKeyPEM()
	if err != nil {
		return nil, nil, fmt.Errorf("make the new CA's key: %w", err)
	}
	cert, err := selfSign(key)
	if err != nil {
		return nil, nil, fmt.Errorf("make the new CA's certificate: %w", err)
	}
	return append(a.PEM(), cert...), append(keyPEM, key...), nil
}

// Renewing returns the authority to renew cert with. A replica that has yet to
// switch must not move a cluster back to the CA that is about to be retired.
func (a *Authority) Renewing(cert *x509.Certificate) *Authority {
	newest := a.issuers[len(a.issuers)-1:]
	if a.NextStep() == StepSwitch && bytes.Equal(cert.RawIssuer, newest[0].Leaf.RawSubject) {
		return &Authority{Roots: a.Roots, issuers: newest}
	}
	return a
}

// Pins returns the pin of each trusted authority, in order of the pins.
func (a *Authority) Pins() []string {
	var pins []string
	for _, cert := range a.certs {
		pins = append(pins, Pin(cert))
	}
	slices.Sort(pins)
	return slices.Compact(pins)
}

func keysPEM(issuers []tls.Certificate) (all []byte, err error) {
	for _, issuer := range issuers {
		key, err := tlsfiles.KeyPEM(issuer.PrivateKey)
		if err != nil {
			return nil, err
		}
		all = append(all, key...)
	}
	return all, nil
}
