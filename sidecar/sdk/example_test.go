package sdk_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/regatta-dev/regatta/sidecar/sdk"
)

// A game's whole life. Like every example here it runs against "regatta-sidecar --local".
func Example() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	client, err := sdk.New()
	if err != nil {
		log.Panic(err)
	}
	defer client.Close()

	go func() {
		for client.Health(ctx) == nil {
			time.Sleep(2 * time.Second)
		}
	}()
	if err := client.Ready(ctx); err != nil {
		log.Panic(err)
	}
	gs, err := client.GameServer(ctx)
	if err != nil {
		log.Panic(err)
	}
	fmt.Println("players connect to", gs.GetStatus().GetAddress(), gs.GetStatus().GetPorts()[0].GetPort())

	// The match is played here.

	if err := client.Shutdown(ctx); err != nil {
		log.Panic(err)
	}
	// Output: players connect to 127.0.0.1 7777
}

func ExampleClient_Watch() {
	ctx := context.Background()
	client, err := sdk.New()
	if err != nil {
		log.Panic(err)
	}
	defer client.Close()

	// In a cluster a matchmaker would do this.
	if err := client.Allocate(ctx); err != nil {
		log.Panic(err)
	}
	for gs, err := range client.Watch(ctx) {
		if err != nil {
			log.Panic(err)
		}
		if gs.GetStatus().GetState() == "Allocated" {
			fmt.Println("loading the map on", gs.GetObjectMeta().GetName())
			break
		}
	}
	// Output: loading the map on local
}

func ExampleClient_Reserve() {
	ctx := context.Background()
	client, err := sdk.New()
	if err != nil {
		log.Panic(err)
	}
	defer client.Close()

	// Only after success is it safe to promise the server to players.
	if err := client.Reserve(ctx, time.Minute); err != nil {
		log.Panic(err)
	}
	fmt.Println("the lobby is open for a minute")
	// Output: the lobby is open for a minute
}

func ExampleClient_AddToCounter() {
	ctx := context.Background()
	client, err := sdk.New()
	if err != nil {
		log.Panic(err)
	}
	defer client.Close()

	if _, err := client.SetCount(ctx, "rooms", 0); err != nil {
		log.Panic(err)
	}
	rooms, err := client.AddToCounter(ctx, "rooms", 3)
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(rooms.Count, "of", rooms.Capacity)
	// Output: 3 of 10
}

func ExampleClient_AddToList() {
	ctx := context.Background()
	client, err := sdk.New()
	if err != nil {
		log.Panic(err)
	}
	defer client.Close()

	if _, err := client.SetListValues(ctx, "players", []string{"red"}); err != nil {
		log.Panic(err)
	}
	players, err := client.AddToList(ctx, "players", "blue")
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(players.Values)
	// Output: [red blue]
}
