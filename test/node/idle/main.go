// Command idle does nothing until it is told to stop, or for the duration given.
// The real node runs it as each Pod's sandbox, and as a slow init container.
package main

import (
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"
)

func main() {
	var elapsed <-chan time.Time
	if len(os.Args) > 1 {
		duration, err := time.ParseDuration(os.Args[1])
		if err != nil {
			log.Fatal(err)
		}
		elapsed = time.After(duration)
	}
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, os.Interrupt, syscall.SIGTERM)
	select {
	case <-stop:
	case <-elapsed:
	}
}
