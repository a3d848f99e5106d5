import {h} from './dom.js';
import {isTenant} from './role.js';
import {linkTo} from './route.js';
import {switchTheme} from './theme.js';

const allSections = [
  ['o', '', 'Overview'], ['m', 'matrix', 'Matrix'], ['g', 'graph', 'Graph'], ['r', 'releases', 'Releases'], ['p', 'promotions', 'Promotions'], ['w', 'workers', 'Workers'],
];

export const sections = () => allSections.filter(([, path]) => path !== 'workers' || !isTenant());

export const showShortcuts = () => document.getElementById('shortcuts')?.showModal();

const actions = new Map([
  ['/', () => document.getElementById('search')?.focus()],
  ['f', () => document.querySelector('.filters input')?.focus()],
  ['t', switchTheme],
  ['?', showShortcuts],
]);

export function listenForShortcuts() {
  let going = false;
  document.addEventListener('keydown', event => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest('input, select, dialog')) return;
    const section = going && sections().find(([key]) => key === event.key);
    going = !section && event.key === 'g';
    const act = section ? () => location.assign(linkTo(section[1])) : actions.get(event.key);
    if (!act) return;
    event.preventDefault();
    act();
  });
}

export function shortcutsDialog() {
  const line = (keys, does) => [h('dt', keys.map(key => h('kbd', key))), h('dd', does)];
  return h('dialog.card', {id: 'shortcuts', 'aria-label': 'Keyboard shortcuts'},
    h('h2', 'Keyboard shortcuts'),
    h('dl.facts',
      line(['/'], 'Search'),
      sections().map(([key, , name]) => line(['g', key], name)),
      line(['f'], 'Filter the matrix'),
      line(['←', '↑', '↓', '→'], 'Move in the matrix'),
      line(['t'], 'Switch the theme'),
      line(['?'], 'This list')),
    h('button', {onclick: event => event.target.closest('dialog').close()}, 'Close'));
}
