package api

import (
	"context"
	"errors"
	"fmt"

	betapb "github.com/regatta-dev/regatta/proto/agones/sdk/beta"
	sidecarv1 "github.com/regatta-dev/regatta/proto/regatta/sidecar/v1"
	"github.com/regatta-dev/regatta/sidecar/internal/change"
)

// beta serves counters and lists.
type beta struct {
	betapb.UnimplementedSDKServer
	*Server
}

func (s beta) GetCounter(ctx context.Context, request *betapb.GetCounterRequest) (*betapb.Counter, error) {
	s.Observe(Request{Kind: GetCounter})
	view, err := s.Backend.View(ctx)
	if err != nil {
		return nil, err
	}
	return s.counter(view, request.GetName())
}

func (s beta) UpdateCounter(ctx context.Context, request *betapb.UpdateCounterRequest) (*betapb.Counter, error) {
	update := request.GetCounterUpdateRequest()
	c := &sidecarv1.CounterChange{Name: update.GetName(), Difference: update.GetCountDiff()}
	if capacity := update.GetCapacity(); capacity != nil {
		s.Observe(Request{Kind: SetCounterCapacity})
		c.Capacity = new(capacity.GetValue())
	}
	if count := update.GetCount(); count != nil {
		s.Observe(Request{Kind: SetCount})
		c.Count = new(count.GetValue())
	}
	if c.Difference != 0 {
		s.Observe(Request{Kind: AddToCounter})
	} else if c.Capacity == nil && c.Count == nil {
		return nil, errors.New("invalid argument. A counter update needs a count, a capacity or a countDiff other than 0")
	}
	view, err := s.Backend.Submit(ctx, &sidecarv1.Call{Change: &sidecarv1.Call_Counter{Counter: c}})
	if err != nil {
		return nil, s.worded(err)
	}
	return s.counter(view, c.Name)
}

func (s beta) GetList(ctx context.Context, request *betapb.GetListRequest) (*betapb.List, error) {
	s.Observe(Request{Kind: GetList})
	view, err := s.Backend.View(ctx)
	if err != nil {
		return nil, err
	}
	return s.list(view, request.GetName())
}

func (s beta) UpdateList(ctx context.Context, request *betapb.UpdateListRequest) (*betapb.List, error) {
	s.Observe(Request{Kind: UpdateList})
	list, paths := request.GetList(), maskOf(request)
	if list == nil || len(paths) == 0 {
		return nil, errors.New("invalid argument. A list update needs a list, and an update mask that names capacity or values")
	}
	c := &sidecarv1.ListChange{Name: list.GetName()}
	for _, path := range paths {
		switch path {
		case "capacity":
			c.Capacity = new(list.GetCapacity())
		case "values":
			c.Replace = &sidecarv1.ListChange_Values{Values: list.GetValues()}
		case "name": // A REST body that repeats the name puts it in the mask.
		default:
			return nil, fmt.Errorf("invalid argument. The update mask may name capacity and values, not %.80q", path)
		}
	}
	return s.changeList(ctx, c)
}

// maskOf takes a mask that is present but empty to name the fields that are set.
// That is how Agones's Node.js SDK sets a capacity.
func maskOf(request *betapb.UpdateListRequest) (paths []string) {
	if mask := request.GetUpdateMask(); mask == nil || len(mask.GetPaths()) > 0 {
		return mask.GetPaths()
	}
	if request.GetList().GetCapacity() != 0 {
		paths = append(paths, "capacity")
	}
	if len(request.GetList().GetValues()) > 0 {
		paths = append(paths, "values")
	}
	return paths
}

func (s beta) AddListValue(ctx context.Context, request *betapb.AddListValueRequest) (*betapb.List, error) {
	s.Observe(Request{Kind: AddListValue})
	return s.changeList(ctx, &sidecarv1.ListChange{Name: request.GetName(), Add: new(request.GetValue())})
}

func (s beta) RemoveListValue(ctx context.Context, request *betapb.RemoveListValueRequest) (*betapb.List, error) {
	s.Observe(Request{Kind: RemoveListValue})
	return s.changeList(ctx, &sidecarv1.ListChange{Name: request.GetName(), Remove: new(request.GetValue())})
}

func (s beta) changeList(ctx context.Context, c *sidecarv1.ListChange) (*betapb.List, error) {
	view, err := s.Backend.Submit(ctx, &sidecarv1.Call{Change: &sidecarv1.Call_List{List: c}})
	if err != nil {
		return nil, s.worded(err)
	}
	return s.list(view, c.Name)
}

func (s beta) counter(view change.View, name string) (*betapb.Counter, error) {
	counter, err := view.Counter(name)
	if err != nil {
		return nil, s.worded(err)
	}
	return &betapb.Counter{Name: name, Count: counter.GetCount(), Capacity: counter.GetCapacity()}, nil
}

func (s beta) list(view change.View, name string) (*betapb.List, error) {
	list, err := view.List(name)
	if err != nil {
		return nil, s.worded(err)
	}
	return &betapb.List{Name: name, Capacity: list.GetCapacity(), Values: list.GetValues()}, nil
}

// worded gives a not-found error the start that games expect of local mode.
func (s beta) worded(err error) error {
	if s.Local && errors.As(err, new(change.NotFoundError)) {
		return fmt.Errorf("not found. %w", err)
	}
	return err
}
