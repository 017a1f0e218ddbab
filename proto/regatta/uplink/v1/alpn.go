package uplinkv1

// AuthorityProtocolPrefix begins the ALPN names by which a client asks the hub
// for a serving certificate from the hub's own CA, in place of one that the hub
// was given. They are offered beside "h2", and never chosen.
const AuthorityProtocolPrefix = "regatta-ca/"

// AuthorityProtocol is the ALPN name that says that the client knows the CA
// whose certificate has this hexadecimal SHA-256.
func AuthorityProtocol(pin string) string { return AuthorityProtocolPrefix + pin }
