package spec

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/lineval/lineval/internal/api/fault"
	"github.com/lineval/lineval/internal/api/specfile"
	pb "github.com/lineval/lineval/proto/lineval/v1"
)

// Multiply returns each variant with each combination of a matrix's values. The
// paths are taken in alphabetical order, so "context" is set before
// "context.token_budget". It refuses to make more than most variants.
func Multiply(base *pb.RunSpec, variants []*pb.Variant, matrix *structpb.Struct, most int) ([]*pb.Variant, error) {
	paths := slices.Sorted(maps.Keys(matrix.GetFields()))
	for _, path := range paths {
		values := matrix.GetFields()[path].GetListValue().GetValues()
		if len(values) == 0 {
			return nil, fault.Field("matrix."+path, "give a list of values, as [a, b]")
		}
		if len(variants)*len(values) > most {
			return nil, fault.Field("matrix", "makes more than %d variants", most)
		}
		names := valueNames(shortName(path, paths), values)
		var product []*pb.Variant
		for _, variant := range variants {
			for i, value := range values {
				next, err := withValue(base, variant, path, value)
				if err != nil {
					return nil, fault.Under(fmt.Sprintf("matrix.%s[%d]", path, i), err)
				}
				next.Name = strings.TrimPrefix(variant.GetName()+","+names[i], ",")
				product = append(product, next)
			}
		}
		variants = product
	}
	return variants, nil
}

// withValue returns a variant that differs from another in one field.
func withValue(base *pb.RunSpec, variant *pb.Variant, path string, value *structpb.Value) (*pb.Variant, error) {
	run, err := Override(base, variant.GetOverrides(), variant.GetClear())
	if err != nil {
		return nil, err
	}
	if err := setPath(run, path, value); err != nil {
		return nil, err
	}
	next := proto.CloneOf(variant)
	if next.Overrides == nil {
		next.Overrides = &pb.RunSpec{}
	}
	top, key, _ := strings.Cut(path, ".")
	from, into := run.ProtoReflect(), next.GetOverrides().ProtoReflect()
	field := specfile.FieldNamed(from.Descriptor(), top)
	if field.IsMap() { // The other keys stay out of it, since they would hide a sample's vars.
		return next, setKey(next, field, key, from.Get(field).Map())
	}
	if into.Clear(field); from.Has(field) {
		into.Set(field, from.Get(field))
	}
	if mergesByField(field) {
		next.Clear = append(next.Clear, top)
	} else if value.AsInterface() == nil {
		next.Clear = append(next.Clear, path)
	}
	return next, nil
}

// Set changes single fields of a spec. It takes their paths in the order that Multiply does.
func Set(run *pb.RunSpec, values *structpb.Struct) error {
	for _, path := range slices.Sorted(maps.Keys(values.GetFields())) {
		if err := setPath(run, path, values.GetFields()[path]); err != nil {
			return fault.Under("set."+path, err)
		}
	}
	return nil
}

func setPath(run *pb.RunSpec, path string, value *structpb.Value) error {
	if err := clearPath(run.ProtoReflect(), path); err != nil || value.AsInterface() == nil {
		return err
	}
	given, err := specWith(path, value.AsInterface())
	if err == nil {
		proto.Merge(run, given)
	}
	return err
}

func setKey(variant *pb.Variant, field protoreflect.FieldDescriptor, key string, from protoreflect.Map) error {
	if key == "" {
		return fmt.Errorf("name one of the %s, as %[1]s.NAME", field.Name())
	}
	into, mapKey := variant.GetOverrides().ProtoReflect().Mutable(field).Map(), protoreflect.ValueOfString(key).MapKey()
	if from.Has(mapKey) {
		into.Set(mapKey, from.Get(mapKey))
		return nil
	}
	into.Clear(mapKey)
	variant.Clear = append(variant.Clear, string(field.Name())+"."+key)
	return nil
}

// specWith returns a spec that has only this value, read as a spec file's would be.
func specWith(path string, value any) (*pb.RunSpec, error) {
	names := strings.Split(path, ".")
	if top := specfile.FieldNamed((&pb.RunSpec{}).ProtoReflect().Descriptor(), names[0]); top.IsMap() {
		names = strings.SplitN(path, ".", 2)
	}
	for _, name := range slices.Backward(names) {
		value = map[string]any{name: value}
	}
	data, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	s := &pb.RunSpec{}
	if _, err := specfile.Decode(data, "", s); err != nil {
		return nil, fault.Field("", "%s", strings.TrimPrefix(err.Error(), ":1: "))
	}
	return s, nil
}

// shortName is a path's last field, unless another path ends in it too.
func shortName(path string, all []string) string {
	last := path[strings.LastIndex(path, ".")+1:]
	if slices.ContainsFunc(all, func(other string) bool { return other != path && strings.HasSuffix("."+other, "."+last) }) {
		return path
	}
	return last
}

// valueNames spells the values out, or numbers them if that would be long or ambiguous.
func valueNames(field string, values []*structpb.Value) []string {
	const longest = 50
	names := make([]string, len(values))
	readable := true
	for i, value := range values {
		names[i] = describe(field, value.AsInterface())
		readable = readable && len(names[i]) <= longest && !strings.ContainsAny(names[i], "\r\n") && slices.Index(names, names[i]) == i
	}
	for i := range names {
		if !readable {
			names[i] = fmt.Sprintf("%s#%d", field, i+1)
		}
	}
	return names
}

func describe(field string, value any) string {
	switch value := value.(type) {
	case nil:
		return field + "=unset"
	case string:
		return field + "=" + value
	case map[string]any:
		var bare, valued []string
		for _, name := range slices.Sorted(maps.Keys(value)) {
			switch inner, isObject := value[name].(map[string]any); {
			case len(inner) > 0:
				bare = append(bare, name+"."+describe(name, inner))
			case isObject || value[name] == nil:
				bare = append(bare, name)
			default:
				valued = append(valued, describe(name, value[name]))
			}
		}
		if len(value) == 0 {
			return field
		}
		return strings.Join(append(bare, valued...), ",")
	}
	text, _ := json.Marshal(value) // It came from JSON.
	return field + "=" + string(text)
}
