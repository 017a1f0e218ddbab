package hubclient

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"
)

// Config says how to reach the hub. It is the format of $REGATTA_CONFIG.
type Config struct {
	Hubs      []string `json:"hubs"`
	CAFile    string   `json:"caFile"`
	TokenFile string   `json:"tokenFile"`
	// CertFile and KeyFile are a client certificate, in place of a token.
	CertFile string `json:"certFile"`
	KeyFile  string `json:"keyFile"`
}

// AddFlags gives cmd and its subcommands the flags that Dial reads.
func AddFlags(cmd *cobra.Command) {
	flags := cmd.PersistentFlags()
	flags.String("config", "", "file with the keys hubs, caFile, and tokenFile or certFile and keyFile (default $REGATTA_CONFIG)")
	flags.String("hub", "", "the hub's HOST:PORT, or several with commas between (default: from the file, else $REGATTA_HUB)")
	flags.String("ca-file", "", "the hub's CA certificate (default: from the file, else the system's roots)")
	flags.String("token-file", "", "file that holds your token (default: from the file)")
	flags.String("cert-file", "", "your client certificate, in place of a token (default: from the file)")
	flags.String("key-file", "", "its key (default: from the file)")
}

// LoadConfig lets flags override the file.
func LoadConfig(cmd *cobra.Command) (Config, error) {
	flag := func(name string) string {
		if f := cmd.Flag(name); f != nil {
			return f.Value.String()
		}
		return ""
	}
	cfg, err := readClientConfig(cmp.Or(flag("config"), os.Getenv("REGATTA_CONFIG")))
	if err != nil {
		return cfg, err
	}
	if hubs := cmp.Or(flag("hub"), strings.Join(cfg.Hubs, ","), os.Getenv("REGATTA_HUB")); hubs != "" {
		cfg.Hubs = strings.Split(hubs, ",")
	}
	cfg.CAFile = cmp.Or(flag("ca-file"), cfg.CAFile)
	if flag("token-file")+flag("cert-file")+flag("key-file") != "" { // or the file's token would win over a certificate
		cfg.TokenFile, cfg.CertFile, cfg.KeyFile = flag("token-file"), flag("cert-file"), flag("key-file")
	}
	switch {
	case len(cfg.Hubs) == 0:
		return cfg, errors.New(`no hub is configured: set REGATTA_CONFIG or pass --hub; for a sandbox, run eval "$(regatta sandbox env)"`)
	case (cfg.CertFile == "") != (cfg.KeyFile == ""):
		return cfg, errors.New("--cert-file and --key-file go together, as do certFile and keyFile")
	case cfg.TokenFile == "" && cfg.CertFile == "":
		return cfg, errors.New("no token is configured: pass --token-file, or set tokenFile in $REGATTA_CONFIG")
	}
	return cfg, nil
}

// credentials reads the files by which the hub and the caller know each other.
func (c Config) credentials() (security *tls.Config, token bearerToken, err error) {
	if c.TokenFile != "" {
		if token, err = readToken(c.TokenFile); err != nil {
			return nil, "", err
		}
	}
	security = &tls.Config{}
	if security.RootCAs, err = readRoots(c.CAFile); err != nil || c.CertFile == "" {
		return security, token, err
	}
	cert, certErr := os.ReadFile(c.CertFile)
	key, keyErr := os.ReadFile(c.KeyFile)
	pair, err := tls.X509KeyPair(bytes.TrimPrefix(cert, []byte("\ufeff")), bytes.TrimPrefix(key, []byte("\ufeff")))
	if err = cmp.Or(certErr, keyErr, err); err != nil {
		return nil, "", fmt.Errorf("read your certificate from %s and %s: %w", c.CertFile, c.KeyFile, err)
	}
	// Shown even to a hub that names other CAs, so that the hub can say what is wrong with it.
	security.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	return security, token, nil
}

func readClientConfig(path string) (Config, error) {
	var cfg Config
	if path == "" {
		return cfg, nil
	}
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return cfg, fmt.Errorf("the configuration file %s does not exist; if it was a sandbox's, run 'regatta sandbox up'", path)
	}
	if err == nil {
		err = yaml.UnmarshalStrict(bytes.TrimPrefix(content, []byte("\ufeff")), &cfg)
	}
	if err != nil {
		return cfg, fmt.Errorf("read %s, whose keys are hubs, caFile, tokenFile, certFile and keyFile: %w", path, err)
	}
	for _, file := range []*string{&cfg.CAFile, &cfg.TokenFile, &cfg.CertFile, &cfg.KeyFile} {
		if *file != "" && !filepath.IsAbs(*file) {
			*file = filepath.Join(filepath.Dir(path), *file)
		}
	}
	return cfg, nil
}
