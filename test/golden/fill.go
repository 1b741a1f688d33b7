package golden

import (
	"cmp"
	"encoding/json"
	"hash/crc32"
	"reflect"
	"strings"
	"time"
)

// Filled returns a value with every field set. Each is made from its JSON key, so moving
// a field between embedded structs changes nothing, and swapping two keys does.
func Filled[T any]() T {
	var value T
	fill(reflect.ValueOf(&value).Elem(), "value")
	return value
}

func fill(v reflect.Value, key string) {
	number := int64(crc32.ChecksumIEEE([]byte(key))%100) + 1
	switch v.Type() {
	case reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.Date(2026, time.January, 1, 0, int(number), 0, 0, time.UTC)))
		return
	case reflect.TypeFor[json.RawMessage]():
		v.SetBytes([]byte(`{"` + key + `":true}`))
		return
	}
	switch v.Kind() {
	case reflect.String:
		v.SetString(key)
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), key)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), key)
	case reflect.Map:
		name, element := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fill(name, "key")
		fill(element, key)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(name, element)
	case reflect.Struct:
		for field, member := range v.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if name != "-" && (field.IsExported() || field.Anonymous) {
				fill(member, cmp.Or(name, field.Name))
			}
		}
	default:
		// A kind that is no number panics here, so that no field is left empty unseen.
		v.Set(reflect.ValueOf(number).Convert(v.Type()))
	}
}
