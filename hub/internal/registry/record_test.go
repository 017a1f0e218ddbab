package registry

import (
	"testing"
	"time"
)

var (
	earlier = time.Date(2036, 3, 1, 12, 0, 0, 0, time.UTC)
	since   = earlier.Add(time.Hour)
	later   = since.Add(time.Hour)
	given   = Certificate{Given: true}
)

func TestWhichCertificatesARecordAccepts(t *testing.T) {
	member, removed := Record{Key: "a", Since: since, Revoked: "old"}, Record{Since: since, Revoked: "a"}
	for name, tc := range map[string]struct {
		record Record
		claim  claim
		want   bool
	}{
		"its key, however old":                        {member, claim{key: "a", issued: earlier}, true},
		"not a key from before":                       {member, claim{key: "b", issued: earlier}, false},
		"an enrolment that etcd has forgotten":        {removed, claim{key: "b", issued: later}, true},
		"not a removed key that has been renewed":     {removed, claim{key: "a", issued: later}, false},
		"not a replaced key that has been renewed":    {member, claim{key: "old", issued: later}, false},
		"another issuer's next key":                   {member, claim{Certificate: given, key: "b", issued: later}, true},
		"not another issuer's next key, once removed": {removed, claim{Certificate: given, key: "b", issued: later}, false},
	} {
		t.Run(name, func(t *testing.T) {
			if got := tc.record.accepts(tc.claim); got != tc.want {
				t.Errorf("accepts() = %t, want %t", got, tc.want)
			}
		})
	}
}

func TestWhenARecordIsRewritten(t *testing.T) {
	own := Record{Key: "a", Since: since, Certificate: Certificate{Expires: later, Trusted: []string{"ca"}}, Noted: since}
	renewed := claim{Certificate: Certificate{Expires: later.Add(time.Hour)}, key: "a"}
	for name, tc := range map[string]struct {
		record  Record
		claim   claim
		now     time.Time
		wantKey string
		want    bool
	}{
		"for a cluster that etcd lacks":          {Record{}, claim{key: "a"}, later, "a", true},
		"not for the same certificate again":     {own, claim{Certificate: Certificate{Expires: later}, key: "a"}, later, "a", false},
		"for a renewal":                          {own, renewed, later, "a", true},
		"but not twice in a second":              {own, renewed, since.Add(noteInterval / 2), "a", false},
		"a given key displaces an enrolled one":  {own, claim{Certificate: given, key: "b"}, since, "b", true},
		"a given key does not displace the last": {Record{Key: "a", Certificate: given}, claim{Certificate: given, key: "b"}, later, "a", false},
	} {
		t.Run(name, func(t *testing.T) {
			if next, got := tc.record.after(tc.claim, tc.now); got != tc.want || next.Key != tc.wantKey {
				t.Errorf("after() = key %q, %t; want %q, %t", next.Key, got, tc.wantKey, tc.want)
			}
		})
	}
}
