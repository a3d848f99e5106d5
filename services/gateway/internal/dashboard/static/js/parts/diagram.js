// The dependency graph, as SVG.

import {h, repaint} from '../dom.js';
import {number} from '../format.js';
import {spell} from '../keys.js';
import {layOut, lineage} from '../layout.js';
import {linkTo, linkToUnits} from '../route.js';
import {shapeOf, stateOf, toneOf, wordFor} from '../states.js';

const width = 168, height = 44, gap = 52, pitch = 56, lane = 20, margin = 6, longestName = 18;

// The profile under the pointer or the focus, whose lineage stands out.
let pointed = null;

function point(key) {
  pointed = key;
  repaint();
}

addEventListener('hashchange', () => point(null));

const left = place => place.column * (width + gap);

// Long names mostly differ at their ends.
const clip = name => name.length > longestName ? `${name.slice(0, longestName - 8)}…${name.slice(-7)}` : name;

function curve(way) {
  const steps = way.slice(1).map((place, i) => {
    const middle = left(place) - gap / 2;
    return `C${middle} ${way[i].y} ${middle} ${place.y} ${left(place) - 6} ${place.y}${place.key ? 'h5m-5-4l5 4-5 4' : `h${width + 6}`}`;
  });
  return `M${left(way[0]) + width} ${way[0].y}${steps.join('')}`;
}

function box(node, place, cluster, dimmed) {
  const state = stateOf(node), {total, provisioned} = node.clusters;
  const detail = wordFor(state) + (cluster || !total ? '' : ` · ${number(provisioned - (node.notReady ?? 0))}/${number(total)}`);
  const needs = node.dependsOn ? `. Needs ${node.dependsOn.map(spell).join(', ')}` : '';
  const enter = () => point(node.profile), leave = () => point(null);
  return h('a.node', {
    key: node.profile, class: `${toneOf(state)}${node.missing ? ' missing' : ''}${dimmed ? ' dimmed' : ''}`,
    href: !node.missing && !node.foreign && (cluster ? linkToUnits(node.profile, cluster) : linkTo(node.profile)),
    onpointerenter: enter, onpointerleave: leave, onfocus: enter, onblur: leave,
  }, h('g', {transform: `translate(${left(place)} ${place.y - height / 2})`},
    h('title', `${spell(node.profile)}: ${detail}${needs}`),
    h('rect', {width, height, rx: 8}),
    h('path', {d: shapeOf(state), transform: 'translate(10 14)'}),
    h('text.name', {x: 34, y: 19}, clip(spell(node.profile))),
    h('text.detail', {x: 34, y: 34}, detail)));
}

let remembered = {};

function layoutOf(nodes) {
  const shape = JSON.stringify(nodes.map(node => [node.profile, node.dependsOn]));
  if (remembered.shape !== shape) remembered = {shape, layout: layOut(nodes, pitch, lane)};
  return remembered.layout;
}

// connected keeps the nodes that have an edge.
export function connected(nodes) {
  const needed = new Set(nodes.flatMap(node => node.dependsOn ?? []));
  return nodes.filter(node => node.dependsOn || needed.has(node.profile));
}

export function diagram(nodes, cluster) {
  const layout = layoutOf(nodes), {places} = layout;
  const states = new Map(nodes.map(node => [node.profile, stateOf(node)]));
  const lit = places.has(pointed) && lineage(nodes, pointed);
  const edge = ({from, to, way}) => h('path.edge', {
    key: `${from} ${to}`, d: curve(way),
    class: `${toneOf(states.get(from)) === 'bad' ? 'broken' : ''} ${lit ? lit.has(from) && lit.has(to) ? 'lit' : 'dimmed' : ''}`,
  });
  const inReadingOrder = nodes.map(node => [node, places.get(node.profile)]).sort(([, a], [, b]) => a.column - b.column || a.y - b.y);
  const whole = layout.columns * (width + gap) - gap + 2 * margin;
  return h('div.scroll.diagram', h('svg', {viewBox: `${-margin} 0 ${whole} ${layout.height}`, '--width': `${whole}px`, role: 'group', 'aria-label': 'Dependencies'},
    layout.edges.map(edge),
    inReadingOrder.map(([node, place]) => box(node, place, cluster, lit && !lit.has(node.profile)))));
}
