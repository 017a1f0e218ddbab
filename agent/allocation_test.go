package agent

import "testing"

func TestTheAllocatorServiceIsOpenOnlyWhenAskedToBe(t *testing.T) {
	for name, tc := range map[string]struct {
		config AllocationConfig
		valid  bool
	}{
		"mutual TLS":                        {AllocationConfig{Security: "mtls", TLSDir: "a", ClientCADir: "b"}, true},
		"mutual TLS with no roots":          {AllocationConfig{Security: "mtls", TLSDir: "a"}, false},
		"mutual TLS with no certificate":    {AllocationConfig{Security: "mtls", ClientCADir: "b"}, false},
		"TLS":                               {AllocationConfig{Security: "tls", TLSDir: "a"}, true},
		"roots that would not be consulted": {AllocationConfig{Security: "tls", TLSDir: "a", ClientCADir: "b"}, false},
		"plain text":                        {AllocationConfig{Security: "none"}, true},
		"no mode":                           {AllocationConfig{}, false},
	} {
		if err := tc.config.validateSecurity(); (err == nil) != tc.valid {
			t.Errorf("%s: validateSecurity() = %v", name, err)
		}
	}
}
