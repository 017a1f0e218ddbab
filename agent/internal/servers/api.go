package servers

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	agonesv1 "github.com/regatta-dev/regatta/agent/api/agones/v1"
)

const (
	resource = "gameservers"
	kind     = "GameServer"
	// requestTimeout bounds every call but the watch.
	requestTimeout = 30 * time.Second
)

// api calls the API server. It decodes servers itself; see decoder.
type api struct {
	rest   *rest.RESTClient
	decode decoder
}

func newAPI(base *rest.Config) (*api, error) {
	cfg := rest.CopyConfig(base)
	cfg.APIPath, cfg.GroupVersion = "/apis", &agonesv1.GroupVersion
	cfg.ContentType, cfg.NegotiatedSerializer = runtime.ContentTypeJSON, scheme.Codecs.WithoutConversion()
	client, err := rest.RESTClientFor(cfg)
	if err != nil {
		return nil, fmt.Errorf("make a client for GameServers: %w", err)
	}
	return &api{rest: client, decode: newDecoder()}, nil
}

func (a *api) get(ctx context.Context, key types.NamespacedName) (*agonesv1.GameServer, error) {
	gs, err := a.one(ctx, a.rest.Get().Namespace(key.Namespace).Name(key.Name))
	if err != nil {
		return nil, fmt.Errorf("read GameServer %s: %w", key, err)
	}
	return gs, nil
}

func (a *api) create(ctx context.Context, gs *agonesv1.GameServer) (*agonesv1.GameServer, error) {
	typed := *gs
	typed.SetGroupVersionKind(agonesv1.GroupVersion.WithKind(kind))
	body, err := json.Marshal(&typed)
	if err != nil {
		return nil, fmt.Errorf("encode a GameServer: %w", err)
	}
	created, err := a.one(ctx, unchecked(a.rest.Post()).Namespace(gs.Namespace).SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body))
	if err != nil {
		return nil, fmt.Errorf("create a GameServer in %s: %w", gs.Namespace, err)
	}
	return created, nil
}

func (a *api) patch(ctx context.Context, key types.NamespacedName, patch []byte) (*agonesv1.GameServer, error) {
	gs, err := a.one(ctx, unchecked(a.rest.Patch(types.MergePatchType)).Namespace(key.Namespace).Name(key.Name).Body(patch))
	if err != nil {
		return nil, fmt.Errorf("update GameServer %s: %w", key, err)
	}
	return gs, nil
}

// delete returns the server if a finalizer holds it, and nil if it is gone.
func (a *api) delete(ctx context.Context, gs *agonesv1.GameServer) (*agonesv1.GameServer, error) {
	body, err := json.Marshal(metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &gs.UID, ResourceVersion: &gs.ResourceVersion}})
	if err != nil {
		return nil, fmt.Errorf("encode delete options: %w", err)
	}
	raw, err := send(ctx, a.rest.Delete().Namespace(gs.Namespace).Name(gs.Name).SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body))
	if err != nil {
		return nil, fmt.Errorf("delete GameServer %s: %w", Key(gs), err)
	}
	var reply metav1.TypeMeta
	if err := json.Unmarshal(raw, &reply); err != nil || reply.Kind != kind {
		return nil, err
	}
	return a.decode.server(raw)
}

func (a *api) list(ctx context.Context, opts metav1.ListOptions) (*agonesv1.GameServerList, error) {
	raw, err := send(ctx, withOptions(a.rest.Get(), opts))
	if err != nil {
		return nil, fmt.Errorf("list GameServers: %w", err)
	}
	return a.decode.list(raw)
}

func (a *api) watch(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
	opts.Watch = true
	body, err := withOptions(a.rest.Get(), opts).Resource(resource).Stream(ctx)
	if err != nil {
		return nil, fmt.Errorf("watch GameServers: %w", err)
	}
	reporter := apierrors.NewClientErrorReporter(http.StatusInternalServerError, http.MethodGet, "ClientWatchDecoding")
	return watch.NewStreamWatcher(&eventDecoder{body: body, json: json.NewDecoder(body), servers: a.decode}, reporter), nil
}

// unchecked spares the API server its search for misspelt fields, which typed code cannot send.
func unchecked(request *rest.Request) *rest.Request {
	return request.Param("fieldValidation", metav1.FieldValidationIgnore)
}

func withOptions(request *rest.Request, opts metav1.ListOptions) *rest.Request {
	return request.SpecificallyVersionedParams(&opts, metav1.ParameterCodec, metav1.SchemeGroupVersion)
}

func (a *api) one(ctx context.Context, request *rest.Request) (*agonesv1.GameServer, error) {
	raw, err := send(ctx, request)
	if err != nil {
		return nil, err
	}
	return a.decode.server(raw)
}

func send(ctx context.Context, request *rest.Request) ([]byte, error) {
	result := request.Resource(resource).Timeout(requestTimeout).Do(ctx)
	if err := result.Error(); err != nil { // unlike Raw's, this error keeps the API server's message
		return nil, err
	}
	return result.Raw()
}
