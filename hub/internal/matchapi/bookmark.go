package matchapi

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	hubv1 "github.com/regatta-dev/regatta/proto/regatta/hub/v1"
)

const (
	defaultPageSize = 100
	maxPageSize     = 1000
	checksumBytes   = 9
)

// part is what a bookmark points into.
type part int

const (
	partLive part = iota
	partStored
	partFailures
)

// bookmark is where a page begins. The zero value is the first page.
type bookmark struct {
	Part part `json:"p,omitempty"`
	// Time, in nanoseconds since 1970, and ID are those of the last live match. For failures, Time is the earliest.
	Time int64  `json:"t,omitempty"`
	ID   string `json:"i,omitempty"`
	// Stored is the history's own token.
	Stored string `json:"s,omitempty"`
}

func bookmarkAt(place *hubv1.Match) *bookmark {
	return &bookmark{Time: place.GetStartedAt().AsTime().UnixNano(), ID: place.GetId()}
}

func (b *bookmark) place() *hubv1.Match {
	if b.ID == "" {
		return nil
	}
	return &hubv1.Match{Id: b.ID, StartedAt: timestamppb.New(time.Unix(0, b.Time))}
}

// token returns a page token, or "" for a nil bookmark. Any replica can read it. Its checksum catches
// a mistake, such as another filter. It needs no key, since a made-up token only moves a page's start.
func (b *bookmark) token(filter *hubv1.MatchFilter) string {
	if b == nil {
		return ""
	}
	body, _ := json.Marshal(b) // it has only numbers and text
	return base64.RawURLEncoding.EncodeToString(append(checksum(body, filter), body...))
}

func checksum(body []byte, filter *hubv1.MatchFilter) []byte {
	text, _ := proto.MarshalOptions{Deterministic: true}.MarshalAppend(bytes.Clone(body), filter) // it has been decoded
	sum := sha256.Sum256(text)
	return sum[:checksumBytes]
}

type pagedRequest interface {
	GetPageSize() int32
	GetPageToken() string
}

// readPaging returns the size and the start of the page that a request asks for, or a gRPC status.
func readPaging(request pagedRequest, filter *hubv1.MatchFilter) (size int, from bookmark, err error) {
	size = cmp.Or(int(request.GetPageSize()), defaultPageSize)
	if size < 0 || size > maxPageSize {
		return 0, from, status.Errorf(codes.InvalidArgument, "pageSize is %d, and must be between 0 and %d", size, maxPageSize)
	}
	if request.GetPageToken() == "" {
		return size, from, nil
	}
	_, wantsFailures := request.(*hubv1.ListFailuresRequest)
	sealed, err := base64.RawURLEncoding.DecodeString(request.GetPageToken())
	if err != nil || len(sealed) < checksumBytes || !bytes.Equal(sealed[:checksumBytes], checksum(sealed[checksumBytes:], filter)) ||
		json.Unmarshal(sealed[checksumBytes:], &from) != nil || wantsFailures != (from.Part == partFailures) || len(from.ID) > maxNameBytes {
		return 0, from, status.Error(codes.InvalidArgument, "pageToken is not from a reply to this same filter")
	}
	return size, from, nil
}
