import {h, repaint} from '../dom.js';
import {brand} from '../frame.js';
import {command} from '../parts/copy.js';
import {session, signIn} from '../session.js';
import {mark} from '../states.js';

let problem = '';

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
    h('label', 'Token', h('input', {id: 'token', type: 'password', required: true, autocomplete: 'current-password', 'aria-describedby': 'problem'})),
    h('div', {id: 'problem', role: 'alert'}, complaint && h('p.named', mark('Failed'), complaint)),
    h('label.check', h('input', {id: 'remember', type: 'checkbox'}), 'Stay signed in on this browser'),
    h('button.primary', 'Sign in'),
    h('p.muted', 'The dashboard only reads, so a viewer’s token is enough. An admin makes one with:'),
    command('token', 'create', 'dashboard', '--role', 'viewer')));
}
