package api

import (
	"context"
	"errors"
	"io"

	sdkpb "github.com/regatta-dev/regatta/proto/agones/sdk"
	sidecarv1 "github.com/regatta-dev/regatta/proto/regatta/sidecar/v1"
)

// maxReserveSeconds, a century, keeps the end of a reservation a time that can be stored.
const maxReserveSeconds = 100 * 365 * 24 * 60 * 60

// core serves state, health and metadata.
type core struct {
	sdkpb.UnimplementedSDKServer
	*Server
}

func (s core) Ready(ctx context.Context, _ *sdkpb.Empty) (*sdkpb.Empty, error) {
	return s.submit(ctx, Request{Kind: Ready}, &sidecarv1.Call{Change: &sidecarv1.Call_Ready{Ready: &sidecarv1.Ready{}}})
}

func (s core) Allocate(ctx context.Context, _ *sdkpb.Empty) (*sdkpb.Empty, error) {
	return s.submit(ctx, Request{Kind: Allocate}, &sidecarv1.Call{Change: &sidecarv1.Call_Allocate{Allocate: &sidecarv1.Allocate{}}})
}

func (s core) Reserve(ctx context.Context, d *sdkpb.Duration) (*sdkpb.Empty, error) {
	reserve := &sidecarv1.Reserve{Seconds: min(max(d.GetSeconds(), 0), maxReserveSeconds)}
	return s.submit(ctx, Request{Kind: Reserve}, &sidecarv1.Call{Change: &sidecarv1.Call_Reserve{Reserve: reserve}})
}

func (s core) Shutdown(ctx context.Context, _ *sdkpb.Empty) (*sdkpb.Empty, error) {
	return s.submit(ctx, Request{Kind: Shutdown}, &sidecarv1.Call{Change: &sidecarv1.Call_Shutdown{Shutdown: &sidecarv1.Shutdown{}}})
}

func (s core) SetLabel(ctx context.Context, kv *sdkpb.KeyValue) (*sdkpb.Empty, error) {
	return s.submit(ctx, Request{Kind: SetLabel, Value: kv.GetValue()}, &sidecarv1.Call{Change: &sidecarv1.Call_Label{Label: kv}})
}

func (s core) SetAnnotation(ctx context.Context, kv *sdkpb.KeyValue) (*sdkpb.Empty, error) {
	return s.submit(ctx, Request{Kind: SetAnnotation, Value: kv.GetValue()}, &sidecarv1.Call{Change: &sidecarv1.Call_Annotation{Annotation: kv}})
}

func (s core) submit(ctx context.Context, request Request, call *sidecarv1.Call) (*sdkpb.Empty, error) {
	s.Observe(request)
	if _, err := s.Backend.Submit(ctx, call); err != nil {
		return nil, err
	}
	return &sdkpb.Empty{}, nil
}

func (s core) Health(stream sdkpb.SDK_HealthServer) error {
	for {
		_, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return stream.SendAndClose(&sdkpb.Empty{})
		}
		if err != nil {
			return err
		}
		s.Observe(Request{Kind: Health})
	}
}

func (s core) GetGameServer(ctx context.Context, _ *sdkpb.Empty) (*sdkpb.GameServer, error) {
	s.Observe(Request{Kind: GetGameServer})
	return s.Backend.Stored(ctx)
}

func (s core) WatchGameServer(_ *sdkpb.Empty, stream sdkpb.SDK_WatchGameServerServer) error {
	s.Observe(Request{Kind: Watch})
	return s.Backend.Watch(stream.Context(), stream.Send)
}
