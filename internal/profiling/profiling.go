// Package profiling serves Go's profiles from a server's plain HTTP port.
package profiling

import (
	"net/http"
	"net/http/pprof"
	"runtime"
	"time"
)

// mutexSampling records one contended lock in this many.
const mutexSampling = 100

// Serve adds the profiles to mux, under /debug/pprof/, and has the runtime
// sample contention. It leaves out the command line, which may hold a secret.
func Serve(mux *http.ServeMux) {
	runtime.SetMutexProfileFraction(mutexSampling)
	runtime.SetBlockProfileRate(int(10 * time.Millisecond))
	mux.HandleFunc("GET /debug/pprof/", pprof.Index)
	mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	mux.HandleFunc("GET /debug/pprof/symbol", pprof.Symbol)
	mux.HandleFunc("POST /debug/pprof/symbol", pprof.Symbol)
}
