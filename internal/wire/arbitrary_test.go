package wire

import (
	"reflect"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/tenderfleet/tender/pkg/api"
)

// arbitrary draws every field by reflection, so that a new field is tested as soon as it is added.
func arbitrary[T any](t *rapid.T) (value T) {
	fill(t, reflect.ValueOf(&value).Elem())
	return value
}

var (
	anyText = rapid.SampledFrom([]string{"", "a", "b", "<é\"\n>"})
	anyKey  = rapid.SampledFrom([]api.Key{clusterKey("a"), clusterKey("b"), {Kind: api.KindClusterProfile, Name: "web.1"}})
	anyTime = rapid.SampledFrom([]time.Time{{}, time.Unix(1e9, 0).UTC(), time.Unix(2e9, 123456789).UTC()})
)

func clusterKey(name string) api.Key {
	return api.Key{Kind: api.KindCluster, Namespace: "default", Name: name}
}

func fill(t *rapid.T, v reflect.Value) {
	small := func(most int) int { return rapid.IntRange(0, most).Draw(t, v.Type().String()) }
	v.SetZero()
	switch to := v.Addr().Interface().(type) {
	case *api.Key:
		*to = anyKey.Draw(t, "key")
		return
	case *time.Time:
		*to = anyTime.Draw(t, "time")
		return
	case *metav1.Time:
		to.Time = anyTime.Draw(t, "time")
		return
	case *Phase:
		*to = Phase(small(int(LeavingUntried)))
		return
	}
	switch kind := v.Kind(); {
	case kind == reflect.String:
		v.SetString(anyText.Draw(t, "text"))
	case kind == reflect.Bool:
		v.SetBool(small(1) == 1)
	case v.CanInt():
		v.SetInt(int64(small(3)))
	case v.CanUint():
		v.SetUint(uint64(small(3)))
	case kind == reflect.Struct:
		for _, field := range v.Fields() {
			fill(t, field)
		}
	case kind == reflect.Pointer:
		if small(1) == 1 {
			v.Set(reflect.New(v.Type().Elem()))
			fill(t, v.Elem())
		}
	case kind == reflect.Slice:
		for i := range small(2) {
			v.Set(reflect.Append(v, reflect.Zero(v.Type().Elem())))
			fill(t, v.Index(i))
		}
	case kind == reflect.Map:
		for range small(2) {
			key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
			fill(t, key)
			fill(t, value)
			if v.IsNil() {
				v.Set(reflect.MakeMap(v.Type()))
			}
			v.SetMapIndex(key, value)
		}
	default:
		t.Fatalf("cannot draw a %s", v.Type())
	}
}
