package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tenderfleet/tender/pkg/api"
)

func TestWhichObjectAnArgumentMeans(t *testing.T) {
	const (
		global  = "ClusterProfile/x"
		teamA   = "Profile/a/x"
		cluster = "SveltosCluster/a/x"
	)
	for _, c := range []struct {
		noun                noun
		argument, namespace string
		stored, want        string
	}{
		{aProfile, "x", "", global + " " + teamA, global},
		{aProfile, "x", "a", global + " " + teamA, teamA},
		{aProfile, "x", "b", global + " " + teamA, global},
		{aProfile, "x", "b", teamA, ""},
		{aProfile, "a/x", "b", global + " " + teamA, teamA},
		{aProfile, "cp/x", "a", global + " " + teamA, global},
		{aProfile, "profile/x", "", global + " " + teamA, teamA},
		{aProfile, "profile/x", "", teamA + " Profile/profile/x", "Profile/profile/x"},
		{aProfile, "x", "", global + " Profile/default/x", global},
		{aProfile, "default/x", "", global + " Profile/default/x", "Profile/default/x"},
		{aCluster, "x", "", cluster, cluster},
		{aCluster, "x", "", cluster + " SveltosCluster/default/x", "SveltosCluster/default/x"},
		{aCluster, "x", "", cluster + " SveltosCluster/b/x", cluster + " SveltosCluster/b/x"},
		{aCluster, "Cluster/a/x", "", cluster + " Cluster/a/x", "Cluster/a/x"},
		{aCluster, "secret/a/x", "", cluster, ""},
		{aCluster, "a//x", "", cluster, ""},
	} {
		parse := func(text string) (keys []api.Key) {
			for word := range strings.FieldsSeq(text) {
				keys = append(keys, api.Key{})
				if err := keys[len(keys)-1].UnmarshalText([]byte(word)); err != nil {
					t.Fatal(err)
				}
			}
			return keys
		}
		got, want := fmt.Sprint(choose(c.noun.parse(c.argument), c.namespace, parse(c.stored))), fmt.Sprint(parse(c.want))
		if got != want {
			t.Errorf("%s -n %q among %s: got %s, want %s", c.argument, c.namespace, c.stored, got, want)
		}
	}
}
