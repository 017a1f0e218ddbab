package hub

// Config is for the tests in package hub_test, as are DefaultConfig and Run.
type Config = config

var (
	DefaultConfig = defaultConfig
	Run           = run
)
