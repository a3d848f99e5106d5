// The matrix's table. Tab visits the clusters, and the arrow keys the cells.

import {h} from '../dom.js';
import {spell} from '../keys.js';
import {ownLabels} from '../labels.js';
import {linkToUnits} from '../route.js';
import {drawing, mark, shapeOf, stateOf, stateOfCluster, toneOf, wordFor} from '../states.js';
import {link} from './basics.js';

const steps = {ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0]};

function onkeydown(event) {
  const from = event.target.closest('td, th'), step = steps[event.key];
  if (!from || !step || event.altKey || event.metaKey) return;
  event.preventDefault();
  const {rows} = event.currentTarget;
  let row = from.parentNode.rowIndex, column = from.cellIndex, cell;
  do cell = rows[row += step[0]]?.cells[column += step[1]];
  while (cell && !cell.querySelector('a'));
  cell?.querySelector('a').focus();
}

function cellOf(cell, profile, cluster) {
  if (!cell.state) return h('td', {key: profile});
  const state = stateOf(cell);
  const title = `${spell(profile)} on ${spell(cluster)}: ${wordFor(state)}${cell.message ? `\n${cell.message}` : ''}`;
  return h('td', {key: profile}, h('a.cell', {class: toneOf(state), href: linkToUnits(profile, cluster), tabindex: -1, title}, drawing(shapeOf(state))));
}

// The table is large, so it is described once for each answer.
const described = new WeakMap();

export function grid(matrix) {
  if (!described.has(matrix)) described.set(matrix, describe(matrix));
  return described.get(matrix);
}

function describe({profiles, rows}) {
  const line = row => h('tr', {key: row.cluster},
    h('th', {scope: 'row'}, h('span.named', mark(stateOfCluster(row)), link(row.cluster), row.paused && mark('Paused'))),
    row.cells.map((cell, i) => cellOf(cell, profiles[i], row.cluster)),
    h('td.labels', ownLabels(row).join('  ')));
  return h('div.scroll.grid', h('table', {class: profiles.length > 10 ? 'dense' : '', onkeydown},
    h('thead', h('tr', h('th', {scope: 'col'}, 'Cluster'), profiles.map(key => h('th.profile', {key, scope: 'col'}, link(key))), h('th.labels', {scope: 'col'}, 'Labels'))),
    h('tbody', rows.map(line))));
}
