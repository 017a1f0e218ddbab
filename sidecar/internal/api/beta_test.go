package api

import (
	"slices"
	"testing"

	"google.golang.org/protobuf/types/known/fieldmaskpb"

	betapb "github.com/regatta-dev/regatta/proto/agones/sdk/beta"
)

func TestWhatAListUpdateReplaces(t *testing.T) {
	capacity, empty := &betapb.List{Capacity: 5}, &fieldmaskpb.FieldMask{}
	for name, tc := range map[string]struct {
		list *betapb.List
		mask *fieldmaskpb.FieldMask
		want []string
	}{
		"what the mask names, set or not":      {capacity, &fieldmaskpb.FieldMask{Paths: []string{"values"}}, []string{"values"}},
		"nothing without a mask":               {capacity, nil, nil},
		"what is set, with an empty mask":      {capacity, empty, []string{"capacity"}},
		"an empty mask never empties the list": {&betapb.List{}, empty, nil},
	} {
		t.Run(name, func(t *testing.T) {
			if got := maskOf(&betapb.UpdateListRequest{List: tc.list, UpdateMask: tc.mask}); !slices.Equal(got, tc.want) {
				t.Errorf("fields = %v, want %v", got, tc.want)
			}
		})
	}
}
