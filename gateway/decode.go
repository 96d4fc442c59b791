package gateway

import (
	"cmp"
	"errors"
	"reflect"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/millrace-dev/millrace/internal/view"
	"github.com/millrace-dev/millrace/internal/wire"
)

// decode reads a document strictly. No data is the empty document.
func decode[Document any](data []byte, options ...json.Options) (document Document, err error) {
	if len(data) == 0 {
		return document, nil
	}
	if len(options) == 0 && len(data) > wire.MaxPayloadBytes && hasOversizedValue[Document](data) {
		// Finding duplicates takes many times an object's size, and such a value is refused in any case.
		options = append(options, jsontext.AllowDuplicateNames(true))
	}
	if len(data) > 2*maxItems {
		options = append(options, json.WithUnmarshalers(boundedItems))
	}
	err = json.Unmarshal(data, &document, append(options, json.RejectUnknownMembers(true))...)
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok {
		if tooMany, ok := errors.AsType[*view.Problem](err); ok {
			return document, tooMany
		}
		field := fieldName(semantic.JSONPointer)
		switch {
		case errors.Is(err, json.ErrUnknownName):
			return document, invalid("unknown field %q", field)
		case field == "":
			return document, invalid("expected a JSON object")
		}
		return document, invalid("the field %q must be %s", field, jsonKind(semantic.GoType))
	}
	if err != nil {
		return document, invalid("not valid JSON: %s", strings.TrimPrefix(err.Error(), "jsontext: "))
	}
	return document, nil
}

// boundedItems ends decoding at the first item too many of any list or map, as an item takes far more
// memory than text. A user's value stays text, so what it holds does not count.
var boundedItems = json.UnmarshalFromFunc(func(decoder *jsontext.Decoder, _ any) error {
	kind, items := decoder.StackIndex(decoder.StackDepth())
	if kind == jsontext.KindBeginObject {
		items /= 2 // Names count as well.
	}
	if items < maxItems {
		return errors.ErrUnsupported // Decode it as usual.
	}
	return problem(view.CodeTooLarge, "the field %q is over the limit of %d items", fieldName(decoder.StackPointer().Parent()), maxItems)
})

func hasOversizedValue[Document any](data []byte) (found bool) {
	measure := json.UnmarshalFromFunc(func(decoder *jsontext.Decoder, _ *jsontext.Value) error {
		value, err := decoder.ReadValue()
		found = found || len(value) > wire.MaxPayloadBytes
		return err
	})
	// The decoding that follows meets any error again.
	_ = json.Unmarshal(data, new(Document), jsontext.AllowDuplicateNames(true), json.WithUnmarshalers(json.JoinUnmarshalers(boundedItems, measure)))
	return found
}

func fieldName(pointer jsontext.Pointer) string {
	return strings.ReplaceAll(strings.TrimPrefix(string(pointer), "/"), "/", ".")
}

// jsonKind says what a field of a type takes.
func jsonKind(t reflect.Type) string {
	if t == reflect.TypeFor[time.Time]() {
		return "a time such as 2027-01-31T12:00:00Z"
	}
	return cmp.Or(map[reflect.Kind]string{
		reflect.String: "a string", reflect.Int: "a whole number", reflect.Float64: "a number", reflect.Bool: "true or false", reflect.Slice: "a list",
	}[t.Kind()], "an object")
}

// itemByItem leaves the faults within an item to be found when that item is decoded.
var itemByItem = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

func required[Item any](field string, items []Item) error {
	if items == nil {
		return invalid("the field %q is missing", field)
	}
	return nil
}
