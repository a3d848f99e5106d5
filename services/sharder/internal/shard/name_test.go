package shard

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tenderfleet/tender/pkg/api"
)

func TestNamesStayTheSame(t *testing.T) {
	for key, want := range map[api.Shard]string{
		"north":                            "tender-deployer-north",
		"7":                                "tender-deployer-7",
		api.Shard(strings.Repeat("a", 47)): "tender-deployer-" + strings.Repeat("a", 47),
		"EU.west":                          "tender-deployer-eu-west--c9addbe36d89",
		"北":                                "tender-deployer-key--01bc01b32975",
	} {
		if got := Name(key); got != want {
			t.Errorf("Name(%q) = %q, want %q", key, got, want)
		}
	}
}

func FuzzNamesAreValidAndDistinct(f *testing.F) {
	long := strings.Repeat("a", 47)
	for _, pair := range [][2]string{
		{"North", "north"}, {"a.b", "a-b"}, {"a.b", "a_b"}, {"-", "."}, {" a", "a "}, {"a\n", "a"}, {"\xff", "İ"},
		{long + "b", long + "c"}, {long[:32] + ".b", long[:32] + "-b"}, {"A", slug("A")},
	} {
		f.Add(pair[0], pair[1])
	}
	f.Fuzz(func(t *testing.T, a, b string) {
		for _, key := range []api.Shard{api.Shard(a), api.Shard(b)} {
			if faults := append(validation.IsDNS1123Label(Name(key)), validation.IsValidLabelValue(slug(key))...); len(faults) > 0 {
				t.Errorf("Name(%q) = %q: %s", key, Name(key), faults)
			}
		}
		if a != b && Name(api.Shard(a)) == Name(api.Shard(b)) {
			t.Errorf("%q and %q are both %s", a, b, Name(api.Shard(a)))
		}
	})
}
