import {h} from '../dom.js';
import {count, number} from '../format.js';
import {spell} from '../keys.js';
import {card, empty, heading, link} from '../parts/basics.js';
import {command} from '../parts/copy.js';
import {connected, diagram} from '../parts/diagram.js';
import {linkTo, linkToUnits} from '../route.js';
import {badge, mark, stateOf, toneOf} from '../states.js';

const mostAlone = 300;

function aloneCard(nodes, cluster) {
  const good = node => toneOf(stateOf(node)) === 'good';
  const item = node => h('li.named', {key: node.profile}, mark(stateOf(node)), link(node.profile, cluster && linkToUnits(node.profile, cluster)));
  return card('With no dependencies', count(nodes.length, 'profile'),
    h('ul.alone', nodes.toSorted((a, b) => good(a) - good(b)).slice(0, mostAlone).map(item)),
    nodes.length > mostAlone && h('footer', `And ${number(nodes.length - mostAlone)} more. Search finds any by name.`));
}

function view(_, {nodes, cluster}) {
  const linked = new Set(connected(nodes)), alone = nodes.filter(node => !linked.has(node));
  const legend = h('span.badges', [...new Set([...linked].map(stateOf))].sort().map(state => badge(state)));
  return [
    heading('Graph', cluster ? ['Dependencies on ', link(cluster)] : 'Dependencies', null, cluster && h('a.button', {href: linkTo('graph')}, 'The whole fleet')),
    linked.size > 0
      ? card('Deployed from left to right', legend, diagram([...linked], cluster))
      : h('section.card', nodes.length
        ? empty('No profile depends on another', 'Name prerequisites in a profile’s dependsOn, and they are deployed first.')
        : empty('No profiles here yet', command('apply', '-f', 'profiles/'))),
    alone.length > 0 && aloneCard(alone, cluster),
  ];
}

export const graph = {
  title: ({query}) => query.cluster ? `Graph of ${spell(query.cluster)}` : 'Graph',
  question: 'graph',
  query: ({query}) => ({cluster: query.cluster}),
  view,
};
