import {ask} from './api.js';
import {h, repaint} from './dom.js';
import {kindOf, nouns, spell} from './keys.js';
import {linkTo} from './route.js';
import {session} from './session.js';

const typingPause = 120;

// found is null while the list is closed. asked is the text that it is for.
let found = null, asked = '', chosen = 0, problem = '', timer, asking;

function cancel() {
  clearTimeout(timer);
  asking?.abort();
}

function close() {
  cancel();
  found = null;
  repaint();
}

async function look(text) {
  cancel();
  const name = text.trim().split('/').at(-1);
  if (!name) return close();
  const {signal} = asking = new AbortController();
  const names = await ask(session.token, 'names', {kinds: [...nouns.keys()], name}, signal).catch(failure => ({failure}));
  if (signal.aborted) return;
  const fits = key => key.endsWith(`/${text.trim()}`);
  found = names.failure ? [] : [...names.exact.toSorted((a, b) => fits(b) - fits(a)).slice(0, 10), ...names.similar];
  [asked, chosen, problem] = [text, 0, names.failure?.message];
  repaint();
}

function go(key) {
  const input = document.getElementById('search');
  input.value = '';
  close();
  document.querySelector('main').focus({preventScroll: true});
  location.assign(linkTo(key));
}

async function onkeydown(event) {
  const step = {ArrowDown: 1, ArrowUp: -1}[event.key], input = event.target;
  if (step && found?.length) {
    event.preventDefault();
    chosen = (chosen + step + found.length) % found.length;
    repaint();
  } else if (event.key === 'Enter') {
    if (!found || asked !== input.value) await look(input.value);
    if (found?.length && asked === input.value) go(found[chosen]);
  } else if (event.key === 'Escape') {
    input.blur();
  }
}

function oninput({target}) {
  cancel();
  timer = setTimeout(look, typingPause, target.value);
}

export function searchBox() {
  const option = (key, i) => h('li', {
    id: `found-${i}`, role: 'option', 'aria-selected': String(i === chosen),
    onmousedown: event => event.preventDefault(), onclick: () => go(key),
  }, h('span', spell(key)), h('small', kindOf(key)));
  return h('div.search', {role: 'search'},
    h('input', {
      id: 'search', type: 'text', role: 'combobox', placeholder: 'Find a cluster, profile or group', 'aria-label': 'Find a cluster, profile or group',
      autocomplete: 'off', spellcheck: 'false', maxlength: 320, 'aria-expanded': String(Boolean(found)), 'aria-controls': 'found',
      'aria-activedescendant': Boolean(found?.length) && `found-${chosen}`, oninput, onkeydown, onblur: close,
    }),
    h('kbd', {'aria-hidden': 'true'}, '/'),
    h('ul', {id: 'found', role: 'listbox', hidden: !found}, found?.map(option),
      found?.length === 0 && h('li.muted', problem ? `Cannot search: ${problem}.` : 'Nothing has a name like that.')));
}
