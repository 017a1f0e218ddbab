package api

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/coder/websocket"
	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"

	sdkpb "github.com/regatta-dev/regatta/proto/agones/sdk"
	alphapb "github.com/regatta-dev/regatta/proto/agones/sdk/alpha"
	betapb "github.com/regatta-dev/regatta/proto/agones/sdk/beta"
)

// rest serves the two streaming calls, which the gateway cannot do in process.
type rest struct {
	*Server
	gateway *runtime.ServeMux
	json    *runtime.JSONPb
}

// REST returns the handler of every SDK route.
func (s *Server) REST(ctx context.Context) (http.Handler, error) {
	json := &runtime.JSONPb{
		MarshalOptions:   protojson.MarshalOptions{UseProtoNames: true, EmitUnpopulated: true},
		UnmarshalOptions: protojson.UnmarshalOptions{DiscardUnknown: true},
	}
	gateway := runtime.NewServeMux(runtime.WithMarshalerOption(runtime.MIMEWildcard, json))
	err := errors.Join(
		sdkpb.RegisterSDKHandlerServer(ctx, gateway, core{Server: s}),
		betapb.RegisterSDKHandlerServer(ctx, gateway, beta{Server: s}),
		alphapb.RegisterSDKHandlerServer(ctx, gateway, alpha{}),
	)
	if err != nil {
		return nil, fmt.Errorf("register REST routes: %w", err)
	}
	streams := rest{Server: s, gateway: gateway, json: json}
	unary := http.MaxBytesHandler(gateway, maxRequestBytes)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.Method + " " + r.URL.Path {
		case "POST /health":
			streams.health(w, r)
		case "GET /watch/gameserver":
			streams.watch(w, r)
		default:
			unary.ServeHTTP(w, r)
		}
	}), nil
}

// health takes each JSON object in the body as a ping, as it arrives.
func (s rest) health(w http.ResponseWriter, r *http.Request) {
	body := &io.LimitedReader{R: r.Body}
	decoder := s.json.NewDecoder(body)
	for pings := 0; ; pings++ {
		body.N = maxRequestBytes // The limit is on a ping, not on the stream.
		err := decoder.Decode(&sdkpb.Empty{})
		if errors.Is(err, io.EOF) && pings > 0 {
			break
		}
		if err != nil {
			s.fail(w, r, status.Errorf(codes.InvalidArgument, "a health ping is the JSON object {}: %v", err))
			return
		}
		s.Observe(Request{Kind: Health})
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, "{}")
}

func (s rest) watch(w http.ResponseWriter, r *http.Request) {
	s.Observe(Request{Kind: Watch})
	if strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
		s.watchOverWebSocket(w, r)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	started := false
	err := s.eachVersion(r.Context(), func(message []byte) error {
		started = true
		if _, err := w.Write(append(message, '\n')); err != nil {
			return err
		}
		return http.NewResponseController(w).Flush()
	})
	if !started {
		s.fail(w, r, err)
	}
}

func (s rest) watchOverWebSocket(w http.ResponseWriter, r *http.Request) {
	// Game engines send all manner of origins, and the port is open to the Pod only.
	conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{InsecureSkipVerify: true})
	if err != nil {
		return // Accept has answered.
	}
	defer func() { _ = conn.CloseNow() }()
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	go func() {
		// Reading answers pings and notices a close. What the game sends means nothing.
		defer cancel()
		for {
			if _, _, err := conn.Read(ctx); err != nil {
				return
			}
		}
	}()
	err = s.eachVersion(ctx, func(message []byte) error { return conn.Write(ctx, websocket.MessageText, message) })
	if status.Code(err) == codes.ResourceExhausted {
		_ = conn.Close(websocket.StatusTryAgainLater, status.Convert(err).Message())
	}
}

func (s rest) eachVersion(ctx context.Context, send func(message []byte) error) error {
	return s.Backend.Watch(ctx, func(gs *sdkpb.GameServer) error {
		encoded, err := s.json.Marshal(gs)
		if err != nil {
			return fmt.Errorf("encode the GameServer: %w", err)
		}
		return send(fmt.Appendf(nil, `{"result":%s}`, encoded))
	})
}

func (s rest) fail(w http.ResponseWriter, r *http.Request, err error) {
	ctx := runtime.NewServerMetadataContext(r.Context(), runtime.ServerMetadata{})
	runtime.HTTPError(ctx, s.gateway, s.json, w, r, err)
}
