package relay

import (
	"context"
	"net"
	"time"
)

// lookupTimeout is how long a name may keep the other addresses waiting.
const lookupTimeout = time.Second

// lookupFunc returns a host's IP addresses.
type lookupFunc func(ctx context.Context, host string) ([]string, error)

// resolve replaces each name by its IP addresses. One that is not found promptly,
// as where DNS queries are dropped, goes last, and gets a whole dial's time there.
func resolve(ctx context.Context, addresses []string, lookup lookupFunc) []string {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	var found, unresolved []string
	for _, address := range addresses {
		host, port, err := net.SplitHostPort(address)
		if err != nil || net.ParseIP(host) != nil { // the dial reports a malformed one
			found = append(found, address)
			continue
		}
		ips, err := lookup(ctx, host)
		if err != nil {
			unresolved = append(unresolved, address)
		}
		for _, ip := range ips {
			found = append(found, net.JoinHostPort(ip, port))
		}
	}
	return append(found, unresolved...)
}
