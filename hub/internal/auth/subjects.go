package auth

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"strings"
	"unicode"

	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/regatta-dev/regatta/hub/internal/store"
)

const maxSubjectBytes = 256

var errRebound = status.Error(codes.Unauthenticated, "this client certificate has been bound to another role")

// IdentifySubject returns the holder of a verified certificate, or a gRPC status.
// Its URIs are tried before its common name.
func (t *Tokens) IdentifySubject(cert *x509.Certificate) (Caller, error) {
	var subjects []string
	for _, uri := range cert.URIs {
		subjects = append(subjects, uri.String())
	}
	subjects = append(subjects, cert.Subject.CommonName)
	for _, subject := range subjects {
		for name, token := range t.table.Latest() {
			if subject != "" && token.Subject == subject {
				return token.holder(name)
			}
		}
	}
	return Caller{}, status.Errorf(codes.Unauthenticated,
		"no role is bound to the client certificate of %.256q: see 'regatta token create --subject'", subjects)
}

// subjectIsFree returns what holds in a transaction while no token has the subject.
func (t *Tokens) subjectIsFree(ctx context.Context, subject string) (clientv3.Cmp, error) {
	if len(subject) > maxSubjectBytes || strings.ContainsFunc(subject, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return clientv3.Cmp{}, status.Errorf(codes.InvalidArgument, "the subject must be one line of at most %d bytes", maxSubjectBytes)
	}
	all, err := t.store.List(ctx, TokenPrefix)
	if err != nil {
		return clientv3.Cmp{}, store.Unavailable("store the token", err)
	}
	for _, entry := range all.Entries {
		var token Token
		if json.Unmarshal(entry.Value, &token) == nil && token.Subject == subject {
			return clientv3.Cmp{}, status.Errorf(codes.AlreadyExists,
				"the subject %q is bound to the token %s: revoke that first", subject, entry.Key)
		}
	}
	return clientv3.Compare(clientv3.ModRevision(TokenPrefix), "<", all.Revision+1).WithPrefix(), nil
}
