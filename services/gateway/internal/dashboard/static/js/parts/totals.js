import {h} from '../dom.js';
import {number} from '../format.js';
import {linkTo} from '../route.js';
import {badge, mark, toneOf, wordFor} from '../states.js';

// Shares are [state, count] pairs, the good first.
export const clusterShares = c => [['Ready', c.ready], ['Progressing', c.progressing], ['NotReady', c.notReady], ['Failed', c.failed]];

export const workShares = (c, notReady = 0) => [
  ['Provisioned', c.provisioned - notReady], ['Provisioning', c.provisioning], ['Removing', c.removing], ['Pending', c.pending], ['Blocked', c.blocked],
  ['NotReady', notReady], ['Conflict', c.conflict], ['Failed', c.failed],
];

const present = shares => shares.filter(([, n]) => n > 0);

export function bar(shares) {
  const label = present(shares).map(([state, n]) => `${number(n)} ${wordFor(state)}`).join(', ') || 'None';
  return h('div.bar', {role: 'img', 'aria-label': label, title: label}, present(shares).map(([state, n]) => h('span', {key: state, class: toneOf(state), '--share': n})));
}

// exceptions says in words what the bar shows beside the good.
export const exceptions = shares => h('span.badges', present(shares.slice(1)).toReversed().map(([state, n]) => badge(state, `${number(n)} ${wordFor(state).toLowerCase()}`)));

export const ratio = (part, whole) => h('span.ratio', h('b', number(part)), ` / ${number(whole)}`);

// totals counts clusters by state. Each figure leads to those clusters, within the filter.
export function totals({clusters, pairs, units, objects}, filter = {}) {
  const tile = ([state, n]) => h('a.tile', {class: n ? toneOf(state) : 'zero', href: linkTo('matrix', {...filter, state})},
    h('span', mark(state), wordFor(state)), h('b', number(n)));
  const shares = clusterShares(clusters);
  return h('section.card.totals', {'aria-label': 'Clusters by state'},
    h('div.tiles', [...shares, ['Unreachable', clusters.unreachable], ['Paused', clusters.paused]].map(tile)),
    bar(shares),
    h('p.sums',
      h('span', ratio(clusters.ready, clusters.total), ' clusters ready'),
      !filter.profile && h('span', ratio(pairs.provisioned, pairs.total), ' profiles on clusters provisioned'),
      h('span', ratio(units.provisioned, units.total), ' units provisioned'),
      objects.desiredReady > 0 && h('span', ratio(objects.ready, objects.desiredReady), ' objects ready')));
}
