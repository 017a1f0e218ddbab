// Command racy commits a data race, says so, and waits to be killed.
package main

import (
	"fmt"
	"time"
)

func main() {
	shared, done := 0, make(chan struct{})
	go func() {
		shared++
		close(done)
	}()
	shared++
	<-done
	fmt.Println("raced")
	time.Sleep(time.Minute)
}
