package hub

import (
	"errors"
	"fmt"
	"net"
	"strings"
)

// validatePlaintext refuses what would cross a network in the clear unasked.
func (c *Config) validatePlaintext() error {
	var errs []error
	if c.HTTPListen != "" && !isLoopback(c.HTTPListen) && !c.AllowPlaintextHTTP {
		errs = append(errs, fmt.Errorf("--http-listen is %q, where anyone who reaches it can read the metrics, with no TLS or token: "+
			"give a loopback address, or --allow-plaintext-http", c.HTTPListen))
	}
	for _, endpoint := range c.EtcdEndpoints {
		if c.reachesInTheClear(endpoint) && !c.AllowPlaintextEtcd {
			errs = append(errs, fmt.Errorf("--etcd-endpoints has %q, which is reached without TLS: use https://, or give --allow-plaintext-etcd", endpoint))
		}
	}
	return errors.Join(errs...)
}

// reachesInTheClear follows etcd's client, for which the scheme wins over the certificates.
func (c *Config) reachesInTheClear(endpoint string) bool {
	if strings.HasPrefix(endpoint, "unix:") || strings.HasPrefix(endpoint, "unixs:") {
		return false
	}
	scheme, address, hasScheme := strings.Cut(endpoint, "://")
	if !hasScheme {
		return c.EtcdCAFile+c.EtcdCertFile == "" && !isLoopback(endpoint)
	}
	return !strings.EqualFold(scheme, "https") && !isLoopback(strings.TrimSuffix(address, "/"))
}

func isLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}
