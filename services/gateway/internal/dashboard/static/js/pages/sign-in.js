import {h, repaint} from '../dom.js';
import {brand} from '../frame.js';
import {command} from '../parts/copy.js';
import {leaveFor, listProviders} from '../provider.js';
import {session, signIn} from '../session.js';
import {mark} from '../states.js';

let problem = '', providers;

function providerButtons() {
  if (!providers) {
    providers = [];
    listProviders().then(names => {
      providers = names;
      repaint();
    });
  }
  return h('div.providers', providers.map(name => h('button.primary', {type: 'button', disabled: session.arriving, onclick: () => choose(name)}, `Sign in with ${name}`)));
}

async function choose(provider) {
  problem = await leaveFor(provider, document.getElementById('remember').checked).then(() => '', failure => `The sign-in cannot begin: ${failure.message}`);
  repaint();
}

async function onsubmit(event) {
  event.preventDefault();
  const {token, remember} = event.target.elements;
  problem = await signIn(token.value, remember.checked).then(() => '', error => error.message);
  if (problem) token.select();
  repaint();
}

export function signInPage() {
  const complaint = problem || session.ended;
  // The fields have no names, so that no browser can put them in an address.
  return h('main.sign-in', {key: 'signed out'}, h('form.card', {onsubmit},
    h('p.brand', brand()),
    h('h1', 'Sign in to see your fleet'),
    providerButtons(),
    h('label', providers.length ? 'Or with a token' : 'Token', h('input', {id: 'token', type: 'password', required: true, autocomplete: 'current-password', 'aria-describedby': 'problem'})),
    h('div', {id: 'problem', role: 'alert'}, complaint && h('p.named', mark('Failed'), complaint)),
    h('label.check', h('input', {id: 'remember', type: 'checkbox'}), 'Stay signed in on this browser'),
    h('button', {class: providers.length ? '' : 'primary'}, 'Sign in'),
    h('p.muted', 'The dashboard only reads, so a viewer’s token is enough. An admin makes one with:'),
    command('token', 'create', 'dashboard', '--role', 'viewer')));
}
