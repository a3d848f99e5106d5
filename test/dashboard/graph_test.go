package dashboard

import (
	"strconv"
	"testing"

	"github.com/tenderfleet/tender/test/fixture"
)

func TestGraphOfFortyTwoProfiles(t *testing.T) {
	f, graph := newFleet(t), fixture.DeepGraph()
	documents, edges := []string{f.cluster("a", "env: prod"), addon("alone", "env: prod")}, 0
	for name, needs := range graph {
		edges += len(needs)
		if name == "addon-17" {
			documents = append(documents, failing(name, "env: prod", "no", needs...))
		} else {
			documents = append(documents, addon(name, "env: prod", needs...))
		}
	}
	f.apply(documents...)
	p := f.signedIn("#/graph")
	p.want(texts(".node.good .name")+".length", "36")
	p.want(texts(".node.bad text"), "addon-17,Failed · 0/1")
	p.want(texts(".node.idle .name")+".sort()", "addon-10,addon-2,addon-9,root-1,root-2")
	p.want(texts(".alone a"), "alone")
	p.want(texts(".edge")+".length", strconv.Itoa(edges))
	p.want(`(d => d.scrollWidth - d.clientWidth)(document.querySelector('.diagram'))`, "0")

	p.eval(`window.boxes = new Map([...document.querySelectorAll('.node')].map(n => [n.querySelector('.name').textContent, n.querySelector('rect').getBoundingClientRect()]))`)
	p.want(`[...boxes.values()].filter((a, _, all) => all.some(b => a !== b && a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom)).length`, "0")
	for name, needs := range graph {
		for _, need := range needs {
			p.await(`boxes.get('` + need + `').right < boxes.get('` + name + `').left`)
		}
	}

	p.eval(`document.querySelector('.node[href$="/addon-18"]').focus()`)
	p.want(texts(".node:not(.dimmed) .name"), "addon-35,addon-27,addon-18,addon-11,addon-3,root-2")
	p.visit("#/graph?cluster=SveltosCluster/default/a")
	p.see("h1", "Dependencies on a")
	p.click(".node.bad")
	p.want(texts("h1"), "addon-17 on a")
}
