// One profile on one cluster: why it is there, what it waits for, and its units, or one of them.

import {h} from '../dom.js';
import {count, joined, when} from '../format.js';
import {spell, unitName} from '../keys.js';
import {card, columns, empty, heading, link, message, unplanned} from '../parts/basics.js';
import {commands} from '../parts/copy.js';
import {profileTags} from '../parts/lists.js';
import {unitCard} from '../parts/unit.js';
import {isTenant} from '../role.js';
import {linkTo, linkToUnits} from '../route.js';
import {badge, mark, stateOf} from '../states.js';

function blockersCard({blockers, cluster, nextRetry}) {
  const step = ({profile, unit, state, message: text, attempts, lasting}, i) => {
    const last = i === blockers.length - 1;
    return h('li', {key: profile ?? cluster}, mark(state ?? (!profile ? 'Stuck' : isTenant() ? 'Foreign' : 'Missing')), h('div',
      h('p.badges', h('b', !profile ? link(cluster) : state ? link(profile, linkToUnits(profile, cluster, unit)) : spell(profile)),
        unit && h('span.muted', unitName(unit)), state && h('span.muted', state), last && h('span.tag.cause', 'first cause')),
      message(text),
      h('small', joined([attempts && `${count(attempts, 'failure')} in a row`, lasting && 'not tried again until something changes', last && nextRetry && ['next try ', when(nextRetry)]], ' · '))));
  };
  return card('What it waits for', '', h('ol.timeline.chain', blockers.map(step)));
}

function matchCard({match, stage, pulledInBy, cluster, state}) {
  const requirement = ({term, met, label, value}) => h('li', h('span.named', badge(met ? 'Ready' : 'Failed', met ? 'Met' : 'Not met'), h('code', term)),
    h('small', value === undefined ? `The cluster has no label ${label}.` : `The cluster has ${label}=${value}.`));
  const chain = keys => h('li', 'Needed by ', joined(keys.map(key => link(key, linkToUnits(key, cluster))), ', for '));
  return card(state ? 'Why it is here' : 'Why it is not here', '', h('ul.rows.reasons', h('li.said', match.reason), match.requirements?.map(requirement), pulledInBy?.map(chain),
    stage && h('li.said', h('a', {href: linkTo(`ClusterPromotion/${stage.run.promotion}`)}, stage.summary))));
}

function view({query}, answer) {
  const {profile, cluster, state, blockers = [], units: all = []} = answer;
  const one = all.filter(unit => unitName(unit) === query.unit), shown = one.length ? one : all;
  const cause = blockers.findLast(blocker => blocker.profile);
  // A chain of one would only repeat the unit's own error.
  const chained = blockers.length > 1 || blockers.length === 1 && !shown.some(unit => unit.message === blockers[0].message);
  return [
    heading('Profile on a cluster', [link(profile), h('span.muted', ' on '), link(cluster)], state && [badge(stateOf(answer)), profileTags(answer)],
      shown.length < all.length && h('a.button', {href: linkToUnits(profile, cluster)}, `All ${all.length} units`)),
    unplanned(answer),
    query.unit && state && !one.length && h('p.note', `The profile has no unit ${query.unit} on this cluster now.`),
    columns([
      chained && blockersCard(answer),
      shown.map(unit => unitCard(unit, linkToUnits(profile, cluster, unit))),
      !all.length && h('section.card', empty(state ? 'The profile has no units' : 'The cluster does not have this profile')),
    ], [
      matchCard(answer),
      card('Commands', '', commands(
        answer.held && ['Let the removal go ahead', 'approve', profile, cluster],
        cause?.state === 'Failed' && ['Try the first cause again now', 'retry', cause.profile, cluster],
        state && !answer.paused && ['Start no more of this work', 'pause', profile, cluster],
        ['This page in a terminal', 'explain', profile, cluster])),
    ]),
  ];
}

export const units = {
  title: ({query}) => `${spell(query.profile ?? '')} on ${spell(query.cluster ?? '')}`,
  question: 'explanation',
  query: ({query}) => ({profile: query.profile, cluster: query.cluster}),
  view,
};
