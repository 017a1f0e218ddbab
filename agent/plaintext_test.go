package agent

import "testing"

func TestPlaintextBeyondLoopbackNeedsAFlag(t *testing.T) {
	for name, tc := range map[string]struct {
		config config
		valid  bool
	}{
		"the default is loopback":  {defaultConfig(), true},
		"every interface":          {config{HTTPListen: ":8080"}, false},
		"one address":              {config{HTTPListen: "192.0.2.1:8080"}, false},
		"every interface, allowed": {config{HTTPListen: ":8080", AllowPlaintextHTTP: true}, true},
	} {
		if err := tc.config.validatePlaintext(); (err == nil) != tc.valid {
			t.Errorf("%s: validatePlaintext() = %v", name, err)
		}
	}
}
