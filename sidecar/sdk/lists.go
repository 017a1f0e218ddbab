package sdk

import (
	"context"

	"google.golang.org/protobuf/types/known/fieldmaskpb"

	betapb "github.com/regatta-dev/regatta/proto/agones/sdk/beta"
)

// List holds distinct values in the order they were added. The GameServer's spec declares it.
type List struct {
	Values   []string
	Capacity int64
}

// List returns the named list, with the game's own changes whether or not they are stored yet.
func (c *Client) List(ctx context.Context, name string) (List, error) {
	list, err := c.beta.GetList(ctx, &betapb.GetListRequest{Name: name})
	return listOf(list), wrap("get a list", err)
}

// AddToList appends a value and returns the result. It fails if the list is full or holds the value.
func (c *Client) AddToList(ctx context.Context, name, value string) (List, error) {
	list, err := c.beta.AddListValue(ctx, &betapb.AddListValueRequest{Name: name, Value: value})
	return listOf(list), wrap("add to a list", err)
}

// RemoveFromList removes a value and returns the result. It fails if the list lacks the value.
func (c *Client) RemoveFromList(ctx context.Context, name, value string) (List, error) {
	list, err := c.beta.RemoveListValue(ctx, &betapb.RemoveListValueRequest{Name: name, Value: value})
	return listOf(list), wrap("remove from a list", err)
}

// SetListValues replaces all values and returns the result. Those over capacity are cut from the end.
func (c *Client) SetListValues(ctx context.Context, name string, values []string) (List, error) {
	return c.updateList(ctx, &betapb.List{Name: name, Values: values}, "values")
}

// SetListCapacity replaces the capacity and returns the result. Values over it are cut from the end.
func (c *Client) SetListCapacity(ctx context.Context, name string, capacity int64) (List, error) {
	return c.updateList(ctx, &betapb.List{Name: name, Capacity: capacity}, "capacity")
}

func (c *Client) updateList(ctx context.Context, update *betapb.List, field string) (List, error) {
	list, err := c.beta.UpdateList(ctx, &betapb.UpdateListRequest{List: update, UpdateMask: &fieldmaskpb.FieldMask{Paths: []string{field}}})
	return listOf(list), wrap("update a list", err)
}

func listOf(list *betapb.List) List {
	return List{Values: list.GetValues(), Capacity: list.GetCapacity()}
}
