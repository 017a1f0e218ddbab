package uplink

import "context"

// Cluster returns the cluster's name at the hub. It works on any replica, and before the cluster has joined.
func (l *Link) Cluster(ctx context.Context) (string, error) {
	if l.opts.Cluster != "" {
		return l.opts.Cluster, nil
	}
	secret, err := l.keeper.read(ctx)
	if err != nil {
		return "", err
	}
	if cred, err := parseCredential(secret.Data); err == nil {
		return cred.cluster(), nil
	}
	token, err := readJoinToken(l.opts.JoinTokenFile)
	return token.cluster, err
}
