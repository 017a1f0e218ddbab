package bounds

import (
	"context"
	"fmt"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding"
	protocodec "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// ServerOption is needed by a server that has a Service.
func ServerOption() grpc.ServerOption {
	return grpc.ForceServerCodecV2(codec{encoding.GetCodecV2(protocodec.Name)})
}

// Service returns a service that answers InvalidArgument to a request over the limits
// of its method. They are asked for by its full name, such as "/package.Service/Method".
func Service(service *grpc.ServiceDesc, limitsOf func(method string) Limits) *grpc.ServiceDesc {
	bounded := *service
	bounded.Methods, bounded.Streams = slices.Clone(service.Methods), slices.Clone(service.Streams)
	for i, method := range service.Methods {
		limits := limitsOf("/" + service.ServiceName + "/" + method.MethodName)
		bounded.Methods[i].Handler = func(
			impl any, ctx context.Context,
			decode func(any) error, intercept grpc.UnaryServerInterceptor,
		) (any, error) {
			return method.Handler(impl, ctx, func(message any) error { return limits.receive(decode, message) }, intercept)
		}
	}
	for i, method := range service.Streams {
		limits := limitsOf("/" + service.ServiceName + "/" + method.StreamName)
		bounded.Streams[i].Handler = func(impl any, stream grpc.ServerStream) error {
			return method.Handler(impl, &boundedStream{ServerStream: stream, limits: limits})
		}
	}
	return &bounded
}

type boundedStream struct {
	grpc.ServerStream

	limits Limits
}

func (s *boundedStream) RecvMsg(message any) error {
	return s.limits.receive(s.ServerStream.RecvMsg, message)
}

// request carries a method's limits to the codec, and a refusal back.
// gRPC would report any error of the codec's own as Internal.
type request struct {
	message proto.Message
	limits  Limits
	refusal error
}

func (l Limits) receive(decode func(any) error, message any) error {
	r := &request{message: message.(proto.Message), limits: l}
	if err := decode(r); err != nil || r.refusal == nil {
		return err
	}
	return status.Error(codes.InvalidArgument, r.refusal.Error())
}

type codec struct{ encoding.CodecV2 }

func (c codec) Unmarshal(data mem.BufferSlice, into any) error {
	r, bounded := into.(*request)
	switch size := data.Len(); {
	case !bounded:
		return c.CodecV2.Unmarshal(data, into)
	case size > r.limits.Bytes:
		r.refusal = &TooLargeError{Limit: r.limits.Bytes}
		return nil
	case size <= uncountedBytes:
		return c.CodecV2.Unmarshal(data, r.message)
	}
	whole := data.MaterializeToBuffer(mem.DefaultBufferPool())
	defer whole.Free()
	w := walk{Limits: r.limits}
	if r.refusal = w.message(whole.ReadOnlyData(), r.message.ProtoReflect().Descriptor(), r.limits.Fields); r.refusal != nil {
		return nil
	}
	return c.CodecV2.Unmarshal(mem.BufferSlice{whole}, r.message)
}

// maxMerges is how often a single message may be given. Protobuf merges the repeats, and joins their lists.
const maxMerges = 4

// message counts what is in an encoded message.
func (w *walk) message(data []byte, kind protoreflect.MessageDescriptor, scope Fields) error {
	if err := w.enter(); err != nil {
		return err
	}
	defer w.leave()
	fields := kind.Fields()
	counts := make([]int, fields.Len())
	for len(data) > 0 {
		number, encoding, size := protowire.ConsumeField(data)
		if size < 0 {
			return fmt.Errorf("the request is not a valid %s: %w", kind.Name(), protowire.ParseError(size))
		}
		encoded, field := data[:size], fields.ByNumber(number)
		data = data[size:]
		if field == nil || !field.IsList() && field.Message() == nil {
			continue // it takes no more room decoded
		}
		limits := w.field(scope, field.JSONName())
		if field.Cardinality() != protoreflect.Repeated {
			limits.Items = maxMerges
		}
		counts[field.Index()]++
		if counts[field.Index()] > limits.Items {
			return &TooManyError{Path: field.JSONName(), Limit: limits.Items}
		}
		if field.Message() != nil && encoding == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(encoded)
			inner, _ := protowire.ConsumeBytes(encoded[tagSize:])
			if err := w.message(inner, field.Message(), limits.Fields); err != nil {
				return within(field.JSONName(), err)
			}
		}
	}
	return nil
}
