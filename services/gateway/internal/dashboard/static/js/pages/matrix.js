import {h} from '../dom.js';
import {count, number} from '../format.js';
import {spell} from '../keys.js';
import {empty, heading} from '../parts/basics.js';
import {grid} from '../parts/grid.js';
import {noClusters} from '../parts/lists.js';
import {isTenant} from '../role.js';
import {currentRoute, linkTo, refine} from '../route.js';
import {badge, stateOf, wordFor} from '../states.js';

const pageSize = 25, typingPause = 250;
const states = ['Ready', 'Failed', 'Conflict', 'NotReady', 'Unreachable', 'Progressing', 'Provisioning', 'Pending', 'Blocked', 'Removing', 'Held', 'Paused', 'Provisioned'];

const filtersOf = ({name, selector, state, group, profile}) => ({name, selector, state, group, profile});
const isFiltered = query => Object.values(filtersOf(query)).some(Boolean);

// The API pages forwards only, so this remembers the page before each.
const before = new Map();
let timer;

// All fields are read at once, so that no keystroke is lost to a change of another.
function apply(form) {
  clearTimeout(timer);
  if (currentRoute().page === 'matrix') refine({...Object.fromEntries(new FormData(form)), continue: ''});
}

function oninput({target}) {
  clearTimeout(timer);
  timer = setTimeout(apply, target.localName === 'select' ? 0 : typingPause, target.form);
}

function onsubmit(event) {
  event.preventDefault();
  apply(event.target);
}

function controls({query}, {overview}) {
  const text = (label, name, placeholder) => h('label', {class: name}, label,
    h('input', {name, placeholder, value: query[name] ?? '', autocomplete: 'off', spellcheck: 'false'}));
  const choice = (label, name, values, say) => h('label', label, h('select', {name, value: query[name] ?? ''},
    h('option', {value: ''}, 'Any'), [...new Set([...values, query[name]])].filter(Boolean).map(value => h('option', {key: value, value}, say(value)))));
  return [
    heading('Matrix', 'Clusters and profiles'),
    h('form.filters', {oninput, onsubmit, 'aria-label': 'Filters'},
      text('Name', 'name', 'Any part of it'),
      text('Labels', 'selector', 'env=prod,region in (eu,us)'),
      choice('State', 'state', states, wordFor),
      !isTenant() && choice('Group', 'group', overview?.groups.map(({group}) => group).sort() ?? [], spell),
      choice('Profile', 'profile', overview?.profiles.map(({profile}) => profile).sort() ?? [], spell),
      h('button', {hidden: true}, 'Filter'),
      isFiltered(query) && h('a.button', {href: linkTo('matrix')}, 'Clear')),
  ];
}

function pager(query, answer) {
  const here = query.continue ?? '';
  const step = (label, possible, to, onclick) => h('a.button', {href: linkTo('matrix', {...query, continue: possible ? to : here}), 'aria-disabled': String(!possible), onclick}, label);
  return (here || answer.continue) && h('nav.pager', {'aria-label': 'Pages'},
    step(!here || before.has(here) ? 'Previous' : 'First', Boolean(here), before.get(here)),
    step('Next', Boolean(answer.continue), answer.continue, () => answer.continue && answer.continue !== here && before.set(answer.continue, here)));
}

function view({query}, answer) {
  if (!answer.rows.length) {
    return h('section.card', isFiltered(query) || query.continue
      ? empty('No cluster matches', h('a.button', {href: linkTo('matrix')}, 'Clear the filters'))
      : noClusters());
  }
  const shown = new Set(answer.rows.flatMap(row => row.cells.filter(cell => cell.state).map(stateOf)));
  return h('section.card.matrix',
    h('header',
      h('h2', {role: 'status'}, answer.rows.length < answer.total && `${number(answer.rows.length)} of `, count(answer.total, 'cluster')),
      h('span.badges', {'aria-label': 'Legend'}, [...shown].sort().map(state => badge(state))),
      pager(query, answer)),
    h('div', {key: query.continue ?? ''}, grid(answer)));
}

export const matrix = {
  title: () => 'Matrix',
  question: 'matrix',
  query: ({query}) => ({...filtersOf(query), name: query.name?.trim(), continue: query.continue, limit: pageSize}),
  extras: () => ({overview: {limit: 300}}),
  controls,
  view,
};
