package sdk

import (
	"context"

	"google.golang.org/protobuf/types/known/wrapperspb"

	betapb "github.com/regatta-dev/regatta/proto/agones/sdk/beta"
)

// Counter is a number from zero to its capacity. The GameServer's spec declares it.
type Counter struct{ Count, Capacity int64 }

// Counter returns the named counter, with the game's own changes whether or not they are stored yet.
func (c *Client) Counter(ctx context.Context, name string) (Counter, error) {
	counter, err := c.beta.GetCounter(ctx, &betapb.GetCounterRequest{Name: name})
	return Counter{Count: counter.GetCount(), Capacity: counter.GetCapacity()}, wrap("get a counter", err)
}

// AddToCounter adds amount, which may be negative, and returns the result. It
// fails, changing nothing, if the count would leave its range. Unlike SetCount
// it keeps what an allocation adds at the same moment.
func (c *Client) AddToCounter(ctx context.Context, name string, amount int64) (Counter, error) {
	if amount == 0 {
		return c.Counter(ctx, name)
	}
	return c.updateCounter(ctx, &betapb.CounterUpdateRequest{Name: name, CountDiff: amount})
}

// SetCount replaces the count and returns the result.
func (c *Client) SetCount(ctx context.Context, name string, count int64) (Counter, error) {
	return c.updateCounter(ctx, &betapb.CounterUpdateRequest{Name: name, Count: wrapperspb.Int64(count)})
}

// SetCounterCapacity replaces the capacity, lowers the count to it if need be, and returns the result.
func (c *Client) SetCounterCapacity(ctx context.Context, name string, capacity int64) (Counter, error) {
	return c.updateCounter(ctx, &betapb.CounterUpdateRequest{Name: name, Capacity: wrapperspb.Int64(capacity)})
}

func (c *Client) updateCounter(ctx context.Context, update *betapb.CounterUpdateRequest) (Counter, error) {
	counter, err := c.beta.UpdateCounter(ctx, &betapb.UpdateCounterRequest{CounterUpdateRequest: update})
	return Counter{Count: counter.GetCount(), Capacity: counter.GetCapacity()}, wrap("update a counter", err)
}
