// The token stays in this tab's storage, or in the browser's if the user asks. Open tabs share it, and a sign-out.

import {ask, post} from './api.js';
import {comeBack, isComingBack} from './provider.js';
import {forBrowser, forTab} from './storage.js';

const tabs = new BroadcastChannel('tender.session');
let changed = () => {}, identifying;

// ended says why the user is signed out, if it was not by choice. arriving is true while a provider's code is traded.
export const session = {token: forTab.get('token') ?? forBrowser.get('token'), identity: null, ended: '', arriving: false};

const isSession = token => /_session-[0-9a-f]{20}$/.test(token);

function adopt(token, ended = '') {
  Object.assign(session, {token, identity: null, ended});
  forTab.set('token', token);
  changed();
  if (token) identifying = identify(token);
}

async function identify(token) {
  const identity = await ask(token, 'whoami').catch(() => null); // The page's own question reports a failure.
  if (session.token === token) session.identity = identity;
  changed();
}

// identified settles once the gateway has said whose the token is, or has failed to.
export const identified = () => identifying;

export function openSession(onChange) {
  changed = onChange;
  tabs.onmessage = ({data}) => {
    if (data.wanted && session.token) tabs.postMessage({token: session.token});
    else if (data.token && !session.token) adopt(data.token);
    else if (data.over && data.over === session.token) adopt(null, data.ended);
  };
  if (session.token) identifying = identify(session.token);
  if (isComingBack()) arrive();
  else if (!session.token) tabs.postMessage({wanted: true});
}

async function arrive() {
  session.arriving = true;
  try {
    const {token, remember} = await comeBack();
    await signIn(token, remember);
  } catch (failure) {
    session.ended = `The sign-in has failed: ${failure.message}`;
  }
  session.arriving = false;
  changed();
}

export async function signIn(text, remember) {
  const token = text.trim().replace(/^Bearer\s+/i, '');
  if (!/^[!-~]+$/.test(token)) throw new Error('That is not a token: one has no spaces, and only ASCII characters.');
  const {role} = await ask(token, 'whoami').catch(failure => {
    throw new Error(failure.status === 401 ? 'Tender does not know this token. It may have been revoked.' : `The token cannot be checked: ${failure.message}.`);
  });
  if (role === 'publisher') throw new Error('This is a publisher’s token, which cannot read. Use a viewer’s.');
  forBrowser.set('token', remember && token);
  tabs.postMessage({token});
  adopt(token);
}

// leave also has the gateway end a session. A token stays valid, since others may share it.
export async function leave() {
  const {token} = session;
  const failure = isSession(token) && await post('signin/out', {}, token).then(() => null, failure => failure);
  signOut(failure && failure.status !== 401 ? `This browser has forgotten the session, but it may last until it expires: ${failure.message}` : '');
}

export function loseSession() {
  signOut(isSession(session.token) ? 'Your session has ended. Sign in again.' : 'Your token is no longer accepted. It may have been revoked.');
}

function signOut(ended) {
  tabs.postMessage({over: session.token, ended});
  if (forBrowser.get('token') === session.token) forBrowser.set('token', null);
  adopt(null, ended);
}
