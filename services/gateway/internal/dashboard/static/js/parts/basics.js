import {h} from '../dom.js';
import {joined, number} from '../format.js';
import {spell} from '../keys.js';
import {linkTo} from '../route.js';

export const link = (key, href = linkTo(key)) => h('a', {href, title: key}, spell(key));

// some lists the links that there are, and counts the rest.
export const some = (links, total) => [joined(links), total > links.length && ` and ${number(total - links.length)} more`];

export function heading(kind, title, badges, ...rest) {
  return h('header.heading', h('div', kind && h('p.kind', kind), h('div.title', h('h1', title), badges)), h('div.actions', rest));
}

export function card(title, aside, ...body) {
  return h('section.card', {'aria-label': title}, h('header', h('h2', title), h('span.aside', aside)), body);
}

export const columns = (main, side) => h('div.columns', h('div.stack', main), h('div.stack', side));

export const empty = (title, ...advice) => h('div.empty', h('strong', title), advice.map(line => line?.tag ? line : h('p', line)));

// facts takes [name, value] pairs, and leaves out those with no value.
export const facts = (...pairs) => h('dl.facts', pairs.map(([name, value]) => Boolean(value) && [h('dt', name), h('dd', value)]));

export const table = (titles, rows) => h('div.scroll', h('table.list', h('thead', h('tr', titles.map(title => h('th', {scope: 'col'}, title)))), h('tbody', rows)));

export const row = (key, ...cells) => h('tr', {key}, cells.map(cell => h('td', [cell])));

export const message = text => text && h('p.message', text);

export const unplanned = answer => answer.unplanned && h('p.note', 'The last change is not planned yet, so this is of the time before it.');
