package hub

import (
	"strings"
	"testing"
)

func TestPlaintextBeyondLoopbackNeedsAFlag(t *testing.T) {
	const http, etcd = "--allow-plaintext-http", "--allow-plaintext-etcd"
	for name, tc := range map[string]struct {
		change func(*config)
		needs  string
	}{
		"the defaults are loopback":  {func(*config) {}, ""},
		"metrics on every interface": {func(c *config) { c.HTTPListen = ":7080" }, http},
		"metrics on one address":     {func(c *config) { c.HTTPListen = "192.0.2.1:7080" }, http},
		"metrics on IPv6 loopback":   {func(c *config) { c.HTTPListen = "[::1]:7080" }, ""},
		"metrics, allowed":           {func(c *config) { c.HTTPListen, c.AllowPlaintextHTTP = ":7080", true }, ""},
		"one flag is not the other":  {func(c *config) { c.HTTPListen, c.AllowPlaintextEtcd = ":7080", true }, http},
		"etcd over TLS":              {func(c *config) { c.EtcdEndpoints = []string{"https://etcd.example:2379"} }, ""},
		"etcd on this machine": {func(c *config) {
			c.EtcdEndpoints = []string{"http://localhost:2379/", "127.0.0.1:2379", "unix:///run/etcd"}
		}, ""},
		"etcd with no scheme":          {func(c *config) { c.EtcdEndpoints = []string{"etcd.example:2379"} }, etcd},
		"no scheme, but certificates":  {func(c *config) { c.EtcdEndpoints, c.EtcdCAFile = []string{"etcd.example:2379"}, "ca.crt" }, ""},
		"http:// ignores certificates": {func(c *config) { c.EtcdEndpoints, c.EtcdCAFile = []string{"http://etcd.example:2379"}, "ca.crt" }, etcd},
		"etcd in the clear, allowed":   {func(c *config) { c.EtcdEndpoints, c.AllowPlaintextEtcd = []string{"http://etcd.example:2379"}, true }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			cfg := defaultConfig()
			tc.change(&cfg)
			if err := cfg.validate(); (err == nil) != (tc.needs == "") || (err != nil && !strings.Contains(err.Error(), tc.needs)) {
				t.Errorf("got %v, want it to need %q", err, tc.needs)
			}
		})
	}
}
