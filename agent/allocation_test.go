package agent

import "testing"

func TestTheAllocatorServiceIsOpenOnlyWhenAskedToBe(t *testing.T) {
	for name, tc := range map[string]struct {
		config allocationConfig
		valid  bool
	}{
		"mutual TLS":                        {allocationConfig{Security: "mtls", TLSDir: "a", ClientCADir: "b"}, true},
		"mutual TLS with no roots":          {allocationConfig{Security: "mtls", TLSDir: "a"}, false},
		"mutual TLS with no certificate":    {allocationConfig{Security: "mtls", ClientCADir: "b"}, false},
		"TLS":                               {allocationConfig{Security: "tls", TLSDir: "a"}, true},
		"roots that would not be consulted": {allocationConfig{Security: "tls", TLSDir: "a", ClientCADir: "b"}, false},
		"plain text":                        {allocationConfig{Security: "none"}, true},
		"no mode":                           {allocationConfig{}, false},
	} {
		if err := tc.config.validateSecurity(); (err == nil) != tc.valid {
			t.Errorf("%s: validateSecurity() = %v", name, err)
		}
	}
}
