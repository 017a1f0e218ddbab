package api

import (
	"context"
	"errors"

	alphapb "github.com/regatta-dev/regatta/proto/agones/sdk/alpha"
)

var errNoPlayerTracking = errors.New("PlayerTracking not enabled")

// alpha refuses player tracking in the words that games expect.
type alpha struct{ alphapb.UnimplementedSDKServer }

func (alpha) PlayerConnect(context.Context, *alphapb.PlayerID) (*alphapb.Bool, error) {
	return nil, errNoPlayerTracking
}

func (alpha) PlayerDisconnect(context.Context, *alphapb.PlayerID) (*alphapb.Bool, error) {
	return nil, errNoPlayerTracking
}

func (alpha) SetPlayerCapacity(context.Context, *alphapb.Count) (*alphapb.Empty, error) {
	return nil, errNoPlayerTracking
}

func (alpha) GetPlayerCapacity(context.Context, *alphapb.Empty) (*alphapb.Count, error) {
	return nil, errNoPlayerTracking
}

func (alpha) GetPlayerCount(context.Context, *alphapb.Empty) (*alphapb.Count, error) {
	return nil, errNoPlayerTracking
}

func (alpha) IsPlayerConnected(context.Context, *alphapb.PlayerID) (*alphapb.Bool, error) {
	return nil, errNoPlayerTracking
}

func (alpha) GetConnectedPlayers(context.Context, *alphapb.Empty) (*alphapb.PlayerIDList, error) {
	return nil, errNoPlayerTracking
}
