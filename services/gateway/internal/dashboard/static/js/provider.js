// A sign-in at an identity provider. This tab keeps its state and verifier while the browser is away.

import {post, request} from './api.js';
import {forTab} from './storage.js';

const landing = '#/signed-in?';

export const listProviders = () => request('signin/providers').then(({items}) => items, () => []);

export async function leaveFor(provider, remember) {
  const {url, state, verifier} = await post('signin/start', {provider, return: 'dashboard'});
  forTab.set('sign-in', JSON.stringify({provider, state, verifier, remember, fragment: location.hash}));
  location.assign(url);
}

export const isComingBack = () => location.hash.startsWith(landing);

// comeBack takes the code out of the address at once, and then trades it for a session.
export async function comeBack() {
  const answer = new URLSearchParams(location.hash.slice(landing.length));
  const begun = JSON.parse(forTab.get('sign-in'));
  forTab.set('sign-in', null);
  history.replaceState(null, '', begun?.fragment || '#/');
  if (!begun || answer.get('state') !== begun.state) throw new Error('it was not begun in this tab, or at this address');
  if (!answer.get('code')) throw new Error(`the identity provider has refused (${answer.get('error_description') ?? answer.get('error')})`);
  const {token} = await post('signin/finish', {provider: begun.provider, code: answer.get('code'), verifier: begun.verifier});
  return {token, remember: begun.remember};
}
