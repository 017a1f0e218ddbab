package bounds

import (
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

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
