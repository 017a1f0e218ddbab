package hub

import (
	"fmt"

	"github.com/regatta-dev/regatta/hub/internal/pki"
)

// CA is the contents of ca.crt and ca.key.
type CA struct{ Certificates, Keys []byte }

// Rotate returns the files after a step of a rotation: "add", "switch" or
// "retire". A step that is not the next one is refused.
func (c CA) Rotate(step string) (next CA, err error) {
	authority, err := c.parse()
	if err != nil {
		return CA{}, err
	}
	next.Certificates, next.Keys, err = authority.Rotate(pki.Step(step))
	return next, err
}

// Pins returns the SHA-256, in hexadecimal, of the certificate that signs and,
// in order, of all that are trusted.
func (c CA) Pins() (signer string, trusted []string, err error) {
	authority, err := c.parse()
	if err != nil {
		return "", nil, err
	}
	return pki.Pin(authority.Signer()), authority.Pins(), nil
}

func (c CA) parse() (*pki.Authority, error) {
	authority, err := pki.Parse(c.Certificates, c.Keys)
	if err != nil {
		return nil, fmt.Errorf("read %s and %s: %w", pki.CertFile, pki.KeyFile, err)
	}
	return authority, nil
}
