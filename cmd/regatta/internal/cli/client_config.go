package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"
)

// clientConfig says how to reach the hub. It is the format of $REGATTA_CONFIG.
type clientConfig struct {
	Hubs      []string `json:"hubs"`
	CAFile    string   `json:"caFile"`
	TokenFile string   `json:"tokenFile"`
}

// addHubFlags gives cmd and its subcommands the flags that dialHub reads.
func addHubFlags(cmd *cobra.Command) {
	flags := cmd.PersistentFlags()
	flags.String("config", "", "file with the keys hubs, caFile and tokenFile (default $REGATTA_CONFIG)")
	flags.String("hub", "", "the hub's HOST:PORT, or several with commas between (default: from the file, else $REGATTA_HUB)")
	flags.String("ca-file", "", "the hub's CA certificate (default: from the file, else the system's roots)")
	flags.String("token-file", "", "file that holds your token (default: from the file)")
}

// loadClientConfig lets flags override the file.
func loadClientConfig(cmd *cobra.Command) (clientConfig, error) {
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
	cfg.CAFile, cfg.TokenFile = cmp.Or(flag("ca-file"), cfg.CAFile), cmp.Or(flag("token-file"), cfg.TokenFile)
	switch {
	case len(cfg.Hubs) == 0:
		return cfg, errors.New(`no hub is configured: set REGATTA_CONFIG or pass --hub; for a sandbox, run eval "$(regatta sandbox env)"`)
	case cfg.TokenFile == "":
		return cfg, errors.New("no token is configured: pass --token-file, or set tokenFile in $REGATTA_CONFIG")
	}
	return cfg, nil
}

func readClientConfig(path string) (clientConfig, error) {
	var cfg clientConfig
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
		return cfg, fmt.Errorf("read %s, whose keys are hubs, caFile and tokenFile: %w", path, err)
	}
	for _, file := range []*string{&cfg.CAFile, &cfg.TokenFile} {
		if *file != "" && !filepath.IsAbs(*file) {
			*file = filepath.Join(filepath.Dir(path), *file)
		}
	}
	return cfg, nil
}
