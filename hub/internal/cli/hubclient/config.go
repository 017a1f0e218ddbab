package hubclient

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"sigs.k8s.io/yaml"

	"github.com/regatta-dev/regatta/internal/cli"
	"github.com/regatta-dev/regatta/internal/textfile"
	"github.com/regatta-dev/regatta/internal/tlsfiles"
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

// AddFlags gives each command and its subcommands the flags that say how to reach the hub.
func AddFlags(commands ...*cobra.Command) []*cobra.Command {
	for _, cmd := range commands {
		cmd.PersistentFlags().AddFlagSet(newFlags())
	}
	return commands
}

func newFlags() *pflag.FlagSet {
	flags := pflag.NewFlagSet("hub", pflag.ContinueOnError)
	flags.String("config", "", "`file` with the keys hubs, caFile, and tokenFile or certFile and keyFile (default $REGATTA_CONFIG)")
	flags.String("hub", "",
		"the hub's `HOST:PORT`, or several with commas, tried in order (default: from the file, else $REGATTA_HUB)")
	flags.String("ca-file", "", "`file` with the hub's CA certificate (default: from the configuration, else the system's roots)")
	flags.String("token-file", "", "`file` that holds your token (default: from the configuration)")
	flags.String("cert-file", "", "`file` with your client certificate, in place of a token (default: from the configuration)")
	flags.String("key-file", "", "`file` with the key of --cert-file (default: from the configuration)")
	flags.VisitAll(func(f *pflag.Flag) { f.Annotations = map[string][]string{cli.ReachesHub: nil} })
	return flags
}

// LoadConfig lets flags override the file.
func LoadConfig(cmd *cobra.Command) (Config, error) {
	flag := func(name string) string { return cmd.Flag(name).Value.String() }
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
func (c Config) credentials() (security *tls.Config, token cli.BearerToken, err error) {
	if c.TokenFile != "" {
		if token, err = readToken(c.TokenFile); err != nil {
			return nil, "", err
		}
	}
	security = &tls.Config{}
	if c.CAFile != "" {
		if security.RootCAs, err = tlsfiles.ReadPool(c.CAFile); err != nil {
			return nil, "", fmt.Errorf("read the hub's CA: %w", err)
		}
	}
	if c.CertFile == "" {
		return security, token, nil
	}
	pair, err := tlsfiles.ReadPair(textfile.Read, c.CertFile, c.KeyFile)
	if err != nil {
		return nil, "", fmt.Errorf("read your certificate: %w", err)
	}
	// Shown even to a hub that names other CAs, so that the hub can say what is wrong with it.
	security.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return pair, nil }
	return security, token, nil
}

func readClientConfig(path string) (Config, error) {
	var cfg Config
	if path == "" {
		return cfg, nil
	}
	content, err := textfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return cfg, fmt.Errorf("the configuration file %s does not exist; if it was a sandbox's, run 'regatta sandbox up'", path)
	}
	if err == nil {
		err = yaml.UnmarshalStrict(content, &cfg)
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
