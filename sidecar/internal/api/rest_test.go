package api_test

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/regatta-dev/regatta/sidecar/internal/api"
	"github.com/regatta-dev/regatta/sidecar/internal/local"
)

func serve(t *testing.T, observe func(api.Request)) (url string) {
	t.Helper()
	sdk := &api.Server{Backend: local.New(local.BuiltIn(time.Unix(1000, 0))), Observe: observe, Local: true}
	handler, err := sdk.REST(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func ignore(api.Request) {}

// open sends a request written as "METHOD /path body".
func open(t *testing.T, url, line string) *http.Response {
	t.Helper()
	parts := append(strings.SplitN(line, " ", 3), "")
	request, err := http.NewRequestWithContext(t.Context(), parts[0], url+parts[1], strings.NewReader(parts[2]))
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded") // As curl -d sends.
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

// ask returns the status code and the compact JSON of the reply.
func ask(t *testing.T, url, line string) string {
	t.Helper()
	reply := open(t, url, line)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err != nil {
		t.Fatal(err)
	}
	compact, err := json.Marshal(json.RawMessage(body))
	if err != nil {
		t.Fatalf("the reply %q is not JSON: %v", body, err)
	}
	return reply.Status[:4] + string(compact)
}

func TestREST(t *testing.T) {
	const noTracking = `500 {"code":2,"message":"PlayerTracking not enabled","details":[]}`
	for _, tc := range []struct{ request, want string }{
		{`POST /ready`, `200 {}`},
		{`POST /allocate {"unknown": true}`, `200 {}`},
		{`POST /reserve {"seconds": 5}`, `200 {}`},
		{`POST /reserve {"seconds": "9223372036854775807"}`, `200 {}`},
		{`POST /reserve {"seconds":`, `400 {"code":3,`},
		{`POST /shutdown {}`, `200 {}`},
		{`POST /health {}`, `200 {}`},
		{`POST /health`, `400 {"code":3,`},
		{`PUT /metadata/label {"key": "not checked/here", "value": "v"}`, `200 {}`},
		{`PUT /metadata/annotation {"key": "k", "value": "` + strings.Repeat("x", 256<<10) + `"}`, `400 {"code":3,"message":"http: request body too large"`},
		{`GET /gameserver`, `200 {"object_meta":{"name":"local","namespace":"default","uid":"1234","resource_version":"v1","generation":"1",` +
			`"creation_timestamp":"1000","deletion_timestamp":"0","annotations":{"annotation":"true"},"labels":{"islocal":"true"}},` +
			`"spec":{"health":{"disabled":false,"period_seconds":3,"failure_threshold":5,"initial_delay_seconds":10}},` +
			`"status":{"state":"Ready","address":"127.0.0.1","addresses":[],"ports":[{"name":"default","port":7777}],"players":null,` +
			`"counters":{"rooms":{"count":"1","capacity":"10"}},"lists":{"players":{"capacity":"100","values":["test0","test1","test2"]}}}}`},

		{`GET /v1beta1/counters/rooms`, `200 {"name":"rooms","count":"1","capacity":"10"}`},
		{`GET /v1beta1/counters/seats`, `500 {"code":2,"message":"not found. counter not found: seats"`},
		{`PATCH /v1beta1/counters/rooms {"capacity": "20", "count": 0, "countDiff": 15}`, `200 {"name":"rooms","count":"15","capacity":"20"}`},
		{`PATCH /v1beta1/counters/rooms {"countDiff": -2}`, `500 {"code":2,"message":"out of range. Count must be within range [0,Capacity]. Found Count: -1, Capacity: 10"`},
		{`PATCH /v1beta1/counters/rooms {}`, `500 {"code":2,"message":"invalid argument.`},

		{`GET /v1beta1/lists/players`, `200 {"name":"players","capacity":"100","values":["test0","test1","test2"]}`},
		{`PATCH /v1beta1/lists/players {"capacity": 1}`, `200 {"name":"players","capacity":"1","values":["test0"]}`},
		{`PATCH /v1beta1/lists/players {"name": "players", "values": []}`, `200 {"name":"players","capacity":"100","values":[]}`},
		{`PATCH /v1beta1/lists/players {}`, `500 {"code":2,"message":"invalid argument.`},
		{`PATCH /v1beta1/lists/teams {"capacity": 1}`, `500 {"code":2,"message":"not found. teams List not found"`},
		{`POST /v1beta1/lists/players:addValue {"value": "ann"}`, `200 {"name":"players","capacity":"100","values":["test0","test1","test2","ann"]}`},
		{`POST /v1beta1/lists/players:removeValue {"value": "test1"}`, `200 {"name":"players","capacity":"100","values":["test0","test2"]}`},
		{`POST /v1beta1/lists/players:removeValue {"value": "ann"}`, `500 {"code":2,"message":"not found.`},

		{`POST /alpha/player/connect {"playerID": "ann"}`, noTracking},
		{`POST /alpha/player/disconnect {"playerID": "ann"}`, noTracking},
		{`PUT /alpha/player/capacity {"count": 5}`, noTracking},
		{`GET /alpha/player/capacity`, noTracking},
		{`GET /alpha/player/count`, noTracking},
		{`GET /alpha/player/connected/ann`, noTracking},
		{`GET /alpha/player/connected`, noTracking},
	} {
		t.Run(tc.request[:min(len(tc.request), 80)], func(t *testing.T) {
			if got := ask(t, serve(t, ignore), tc.request); !strings.HasPrefix(got, tc.want) {
				t.Errorf("got  %s\nwant %s", got, tc.want)
			}
		})
	}
}

func TestEachPingOfAStreamCountsAsItArrives(t *testing.T) {
	pings := make(chan api.Request)
	url := serve(t, func(request api.Request) { pings <- request })
	body, game := io.Pipe()
	go func() {
		defer game.Close()
		for range 3 {
			_, _ = io.WriteString(game, "{}\n")
			if ping := <-pings; ping.Kind != api.Health {
				t.Errorf("observed %v, want a ping", ping)
			}
		}
	}()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url+"/health", body)
	if err != nil {
		t.Fatal(err)
	}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		t.Errorf("status = %s", reply.Status)
	}
}

func TestWatchesCarryEveryChangeWhateverItsSize(t *testing.T) {
	url := serve(t, ignore)
	stream := open(t, url, "GET /watch/gameserver")
	defer stream.Body.Close()
	lines := bufio.NewReader(stream.Body)
	socket, _, err := websocket.Dial(t.Context(), url+"/watch/gameserver", //nolint:bodyclose // The socket owns the body.
		&websocket.DialOptions{HTTPHeader: http.Header{"Origin": {"https://engine.example"}}})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = socket.CloseNow() }()
	socket.SetReadLimit(-1)

	expect := func(want string) {
		t.Helper()
		line, lineErr := lines.ReadBytes('\n')
		kind, message, socketErr := socket.Read(t.Context())
		if lineErr != nil || socketErr != nil || kind != websocket.MessageText {
			t.Fatalf("read a line: %v; read a %s: %v", lineErr, kind, socketErr)
		}
		for _, got := range [][]byte{line, message} {
			if !json.Valid(got) || !strings.HasPrefix(string(got), `{"result":{"object_meta":`) || !strings.Contains(string(got), want) {
				t.Fatalf("got %.300s, want a result with %.30s", got, want)
			}
		}
	}
	expect(`"Ready"`)
	if err := socket.Write(t.Context(), websocket.MessageText, []byte("hello")); err != nil {
		t.Fatal(err)
	}
	large := strings.Repeat("x", 100<<10)
	ask(t, url, `POST /allocate`)
	ask(t, url, `POST /v1beta1/lists/players:addValue {"value": "newcomer"}`)
	ask(t, url, `PUT /metadata/annotation {"key": "k", "value": "`+large+`"}`)
	expect(`"Allocated"`)
	expect(`"newcomer"`)
	expect(large)
}
