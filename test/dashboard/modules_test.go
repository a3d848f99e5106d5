package dashboard

import "testing"

// TestDecisions calls the modules' pure functions in the browser.
func TestDecisions(t *testing.T) {
	f := newFleet(t)
	p := f.open(f.server.HTTP, "")
	p.eval(`Promise.all(['feed', 'format', 'layout', 'states', 'dom'].map(async name => window[name] = await import('./js/' + name + '.js'))).then(() => {})`)
	for expression, value := range map[string]string{
		`[0, 400, 2900].map(gap => feed.nextGap(gap, 20))`: "250,600,3000",
		`feed.nextGap(3000, 4000)`:                         "250",

		`format.shellLine(['tender', 'a/b.c', 'env=prod', 2, "it's", '$(x) y', '~', '=z'])`: `tender a/b.c env=prod 2 'it'\''s' '$(x) y' '~' '=z'`,
		`[5, 125, 7300, 200000, -8].map(s => format.relative(0, s * 1000))`:                 "just now,2 min ago,2 h ago,2 d ago,in 8 s",

		`states.stateOf({state: 'Blocked', paused: 1, clusters: {total: 9}})`: "Blocked",
		`states.stateOf({state: 'Pending', paused: 9, clusters: {total: 9}})`: "Paused",
		`states.stateOf({state: 'Failed', paused: true})`:                     "Failed",
		`states.stateOf({state: 'Blocked', held: true})`:                      "Held",
		`states.stateOf({state: 'Provisioned', notReady: true})`:              "NotReady",
		`states.stateOf({state: 'Provisioned', dryRun: true})`:                "DryRun",

		// No two states that a cell can show have one shape.
		`new Set('Provisioned Provisioning Pending Blocked Failed Conflict Removing NotReady Held Paused DryRun Unknown'.split(' ').map(states.shapeOf)).size`: "12",

		// An edge that skips a column passes beside the node there.
		`(l => Math.abs(l.edges.find(e => e.way.length === 3).way[1].y - l.places.get('b').y))(layout.layOut(
			[{profile: 'a'}, {profile: 'b', dependsOn: ['a']}, {profile: 'c', dependsOn: ['a', 'b']}], 60, 20)).toFixed()`: "40",

		// A row that moves keeps the focus.
		`(list => {
			const draw = keys => dom.patch(list, keys.map(key => dom.h('button', {key}, key)));
			draw(['a', 'b', 'c']);
			list.lastChild.focus();
			draw(['c', 'd', 'a']);
			return [list.textContent, document.activeElement.textContent];
		})(document.body.appendChild(document.createElement('div')))`: "cda,c",
	} {
		p.want(expression, value)
	}
}
