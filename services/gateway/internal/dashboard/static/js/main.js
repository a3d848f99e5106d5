// Follows the address and the session, and keeps one feed going for the page that they call for.
//
// A page has title(route), question, query(route) and view(route, answer, extras). It may have extras(route, answer), and
// controls(route, extras), which stay while there is no answer.

import {h, paintWith, patch, repaint} from './dom.js';
import {Feed} from './feed.js';
import {frame} from './frame.js';
import {listenForShortcuts} from './keyboard.js';
import {cluster} from './pages/cluster.js';
import {fleetsync} from './pages/fleetsync.js';
import {graph} from './pages/graph.js';
import {group} from './pages/group.js';
import {matrix} from './pages/matrix.js';
import {overview} from './pages/overview.js';
import {profile} from './pages/profile.js';
import {promotions} from './pages/promotions.js';
import {noSuchPage, refused} from './pages/refused.js';
import {clusterReleases, releases} from './pages/releases.js';
import {signInPage} from './pages/sign-in.js';
import {units} from './pages/units.js';
import {workers} from './pages/workers.js';
import {currentRoute} from './route.js';
import {identified, loseSession, openSession, session} from './session.js';

const pages = new Map(Object.entries({
  overview, matrix, graph, workers, cluster, group, profile, units, promotions, promotion: promotions, fleetsync, releases, 'releases/clusters': clusterReleases,
}));
const app = document.getElementById('app');

let route, page, feed, token;

function content() {
  if (!page) return noSuchPage();
  const {answer, extras, refusal, lost} = feed;
  const body = refusal ? refused(route, refusal, Boolean(page.controls)) : answer && page.view(route, answer, extras);
  return [page.controls?.(route, extras), body ?? (!lost && h('p.loading', 'Loading…'))];
}

function paint() {
  const focusLost = () => document.activeElement === document.body;
  const before = app.querySelector('main');
  document.title = `${!token ? 'Sign in' : page?.title(route) ?? 'No such page'} · Tender`;
  patch(app, token ? frame(route, feed, content()) : [signInPage()]);
  // On a new page, the keyboard and a screen reader begin at the content.
  const main = app.querySelector('main');
  if (main !== before && (before || !token) && (focusLost() || token && document.activeElement.closest('nav, .brand'))) {
    (token ? main : main.querySelector('input')).focus({preventScroll: true});
  }
}

function open() {
  const former = {route, feed, token};
  route = currentRoute();
  page = pages.get(route.page);
  token = session.token;
  feed?.stop();
  feed = token && page && new Feed({
    token, identified, question: page.question, query: page.query(route),
    extras: answer => page.extras?.(route, answer) ?? {},
    changed: repaint,
    unauthorized: loseSession,
  });
  if (former.route?.place !== route.place) scrollTo(0, 0);
  else if (feed && former.feed && page.controls) Object.assign(feed, {answer: former.feed.answer, extras: former.feed.extras}); // No blink while filtering.
  followVisibility();
  repaint();
}

function followVisibility() {
  if (document.hidden) feed?.stop();
  else feed?.start();
}

paintWith(paint);
listenForShortcuts();
addEventListener('hashchange', open);
document.addEventListener('visibilitychange', followVisibility);
openSession(() => session.token === token ? repaint() : open());
open();
