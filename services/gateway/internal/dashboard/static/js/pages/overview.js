import {h} from '../dom.js';
import {count, number, when} from '../format.js';
import {card, columns, empty, heading, unplanned} from '../parts/basics.js';
import {bannerExtras, banners, hasTroublesCard, troubles} from '../parts/findings.js';
import {groupsCard, noClusters, profilesCard} from '../parts/lists.js';
import {syncsCard} from '../parts/syncs.js';
import {totals} from '../parts/totals.js';
import {isTenant} from '../role.js';
import {linkTo} from '../route.js';
import {mark} from '../states.js';

const mostNotices = 6;

const noticeStates = {
  'unit.failed': 'Failed', 'unit.recovered': 'Ready', 'profile.completed': 'Ready', 'drift.repaired': 'Progressing',
  'cluster.down': 'Unreachable', 'cluster.up': 'Ready', 'change.refused': 'NotReady', 'removal.held': 'Held',
  'addon.down': 'NotReady', 'addon.up': 'Ready', 'healthcheck.failed': 'CheckFailed', 'healthcheck.passed': 'Ready',
  'promotion.started': 'Progressing', 'promotion.stage.passed': 'Ready', 'promotion.awaiting': 'AwaitsPromotion',
  'promotion.failed': 'Failed', 'promotion.rolledback': 'PromotionFailed', 'promotion.completed': 'Ready',
  'fleetsync.refused': 'CommitRefused', 'fleetsync.recovered': 'Ready', 'fleetsync.down': 'FetchFailed', 'fleetsync.up': 'Ready',
};

function headline({total, ready, unreachable}) {
  if (!total) return 'Welcome to Tender';
  if (ready < total) return `${number(ready)} of ${count(total, 'cluster')} ${ready === 1 || total === 1 ? 'is' : 'are'} ready`;
  if (unreachable) return `${number(unreachable)} of ${count(total, 'cluster')} cannot be reached`;
  return total === 1 ? 'The cluster is ready' : `All ${number(total)} clusters are ready`;
}

function notice({id, type, time, data}) {
  const about = data.fleetSync ?? data.promotion ?? data.profile ?? data.units?.[0]?.profile ?? (data.clusterCount === 1 && data.clusters[0]);
  return h('li', {key: id}, mark(noticeStates[type.replace(/^dev\.tender\.|\.v\d+$/g, '')] ?? 'Unknown'),
    h('div', h(about ? 'a.summary' : 'p.summary', {href: about && linkTo(about), title: data.summary}, data.summary), h('small', when(time))));
}

function noticesCard(notices) {
  // A rollout is told of once, when it is complete.
  const shown = notices?.items?.filter(({type}) => type !== 'dev.tender.profile.ready.v1').slice(-mostNotices);
  return notices !== undefined && card('Recent notices', '', shown?.length
    ? h('ol.timeline', shown.toReversed().map(notice))
    : notices ? empty('Nothing has happened lately', 'Failures, recoveries and finished rollouts appear here.') : empty('The notices cannot be read now'));
}

export const overview = {
  title: () => 'Overview',
  question: 'overview',
  query: () => ({limit: 50}),
  extras: (_, answer) => ({notices: !isTenant() && {last: 8 * mostNotices}, ...bannerExtras(answer)}),
  view: (_, answer, extras) => [
    heading(isTenant() ? 'Your share of the fleet' : 'Fleet', headline(answer.clusters)),
    unplanned(answer),
    banners(answer, extras),
    answer.clusters.total ? totals(answer) : h('section.card', noClusters()),
    columns([hasTroublesCard(answer) && troubles(answer), profilesCard(answer)], [syncsCard(answer), groupsCard(answer), noticesCard(extras.notices)]),
  ],
};
