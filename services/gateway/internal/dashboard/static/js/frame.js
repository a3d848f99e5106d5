// What surrounds every page.

import {h} from './dom.js';
import {sections, shortcutsDialog, showShortcuts} from './keyboard.js';
import {linkTo} from './route.js';
import {searchBox} from './search.js';
import {leave, session} from './session.js';
import {badge, drawing} from './states.js';
import {otherTheme, switchTheme} from './theme.js';

const themeShapes = {
  dark: 'M13.5 9.5A6 6 0 0 1 6.5 2.5a6 6 0 1 0 7 7z',
  light: 'M8 5.5a2.5 2.5 0 1 0 0 5a2.5 2.5 0 1 0 0-5M8 1v1.5M8 13.5V15M1 8h1.5M13.5 8H15M3 3l1 1M12 12l1 1M3 13l1-1M12 4l1-1',
};

export const brand = () => [h('img', {src: 'icon.svg', alt: '', width: 26, height: 26}), 'Tender'];

function connection(feed) {
  const [tone, word] = feed?.lost ? ['bad', 'Offline'] : feed && !feed.heard ? ['idle', 'Loading'] : ['good', 'Live'];
  return h('span.connection', {class: tone}, word);
}

function lostNote({lost, heard}) {
  return h('p.lost.bad', badge('Unreachable', 'Connection lost'), ` Trying again: ${lost.message}.`, heard && ` This page is as of ${heard.toLocaleTimeString()}.`);
}

function who({person, name: token = 'root', role, tenant}) {
  const name = person ?? token;
  const rights = tenant ? `tenant ${tenant.namespace}/${tenant.name}` : role;
  return h('span.who', {title: `Signed in as ${name} (${rights})`}, h('bdi', name), h('small', rights));
}

export function frame(route, feed, content) {
  const {identity} = session, themeLabel = `Switch to the ${otherTheme()} theme`;
  return [
    h('button.skip', {onclick: () => document.querySelector('main').focus()}, 'Skip to the content'),
    h('header.top',
      h('a.brand', {href: linkTo('')}, brand()),
      h('nav', {'aria-label': 'Sections'}, sections().map(([, path, name]) => h('a', {href: linkTo(path), 'aria-current': path === route.path && 'page'}, name))),
      searchBox(),
      h('div.tools',
        connection(feed),
        h('button.quiet', {id: 'theme', title: themeLabel, 'aria-label': themeLabel, onclick: switchTheme}, drawing(themeShapes[otherTheme()])),
        h('button.quiet', {title: 'Keyboard shortcuts', 'aria-label': 'Keyboard shortcuts', onclick: showShortcuts}, '?'),
        identity && who(identity),
        h('button.quiet', {id: 'sign-out', onclick: leave}, 'Sign out'))),
    h('div.alerts', {role: 'alert'}, feed?.lost && lostNote(feed)),
    h('main', {key: route.place, tabindex: -1, 'aria-busy': String(Boolean(feed && !feed.heard))}, content),
    shortcutsDialog(),
  ];
}
