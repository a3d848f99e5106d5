// All that a page shows is in the address's fragment, so every view is a link.

import {queryString} from './api.js';
import {nounOf, unitName} from './keys.js';

function decode(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

export function currentRoute() {
  const [, encoded, search] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s);
  const path = decode(encoded).replace(/\/$/, '');
  const page = nounOf(path) ?? (path || 'overview');
  // place changes when the reader goes somewhere else, which filtering is not.
  return {path, page, place: page === 'matrix' ? path : location.hash, query: Object.fromEntries(new URLSearchParams(search))};
}

export const linkTo = (path, query = {}) => `#/${path.split('/').map(encodeURIComponent).join('/')}${queryString(query)}`;

export const linkToUnits = (profile, cluster, unit) => linkTo('units', {profile, cluster, unit: unit && unitName(unit)});

// refine changes the query of this page, with no entry in the browser's history. The browser's own event would come
// later, and put back a field in which more has been typed since.
export function refine(changes) {
  const {path, query} = currentRoute();
  history.replaceState(null, '', linkTo(path, {...query, ...changes}));
  dispatchEvent(new Event('hashchange'));
}
