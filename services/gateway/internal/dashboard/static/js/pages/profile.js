import {h} from '../dom.js';
import {joined, when} from '../format.js';
import {kindOf, spell} from '../keys.js';
import {card, columns, empty, facts, heading, link, unplanned} from '../parts/basics.js';
import {commands} from '../parts/copy.js';
import {bannerExtras, banners, hasTroublesCard, troubles} from '../parts/findings.js';
import {clustersCard, profileTags} from '../parts/lists.js';
import {shortHash, syncsCard} from '../parts/syncs.js';
import {totals} from '../parts/totals.js';
import {isTenant} from '../role.js';
import {linkTo} from '../route.js';
import {badge, mark, stateOf} from '../states.js';

function versionsCard(history) {
  const version = ({number, cause, commit, author, change, time}) => h('li', {key: number}, h('span.tag', `v${number}`),
    h('div', h('p.said', cause), commit && h('p.summary', shortHash(commit), ' ', commit.subject),
      h('small', joined([author && ['by ', h('bdi', commit?.author ?? author)], change && `change ${change}`, when(time)], ' · '))));
  return history !== undefined && card('Versions', history?.bridged && 'From the management cluster', history?.items?.length
    ? h('ol.timeline', history.items.toReversed().map(version))
    : history ? empty('No version is recorded') : empty('The versions cannot be read now', 'The planner keeps them, and does not answer.'));
}

function dependenciesCard(key, {nodes}) {
  const needed = nodes.find(node => node.profile === key)?.dependsOn ?? [];
  const list = found => found.length > 0 && h('ul', found.map(node => h('li.named', {key: node.profile}, mark(stateOf(node)), node.missing ? `${spell(node.profile)} (missing)` : node.foreign ? `${spell(node.profile)} (not yours)` : link(node.profile))));
  const needs = list(nodes.filter(node => needed.includes(node.profile))), neededBy = list(nodes.filter(node => node.dependsOn?.includes(key)));
  return (needs || neededBy) && card('Dependencies', h('a', {href: linkTo('graph')}, 'The graph'), facts(['Needs', needs], ['Needed by', neededBy]));
}

function view({path}, answer, extras) {
  const profile = answer.profiles.find(({profile}) => profile === path) ?? {};
  const earlier = extras.history?.items?.slice(0, -1).findLast(version => !version.deleted);
  const none = empty('No cluster has this profile', `Its clusterSelector matches none${isTenant() ? ' of yours' : ''}, and no profile on a cluster depends on it.`);
  return [
    heading(kindOf(path), spell(path), [badge(stateOf(profile)), profileTags(profile)]),
    unplanned(answer),
    banners(answer, extras),
    answer.clusters.total > 0 && totals(answer, {profile: path}),
    columns([hasTroublesCard(answer) && troubles(answer), clustersCard(extras.matrix, {profile: path}, none)], [
      syncsCard(answer),
      extras.graph && dependenciesCard(path, extras.graph),
      versionsCard(extras.history),
      card('Commands', '', commands(
        profile.phase === 'Failed' && ['Try the failed units again now', 'retry', 'profile', path],
        earlier && [answer.fleetSyncs ? `Print version ${earlier.number}, to commit it` : `Go back to version ${earlier.number}`, 'rollback', path, '--to', earlier.number],
        ['Start no more of its work', 'pause', 'profile', path])),
    ]),
  ];
}

export const profile = {
  title: ({path}) => spell(path),
  question: 'overview',
  query: ({path}) => ({of: path, limit: 50}),
  extras: ({path}, answer) => ({matrix: {profile: path, limit: 20}, history: {profile: path}, graph: {}, ...bannerExtras(answer)}),
  view,
};
