import {h} from '../dom.js';
import {kindOf, pathOf, spell} from '../keys.js';
import {allLabels} from '../labels.js';
import {card, columns, facts, heading, unplanned} from '../parts/basics.js';
import {commands} from '../parts/copy.js';
import {bannerExtras, banners, troubles} from '../parts/findings.js';
import {groupsCard, labelLinks, profilesCard} from '../parts/lists.js';
import {syncsCard} from '../parts/syncs.js';
import {ratio} from '../parts/totals.js';
import {isTenant} from '../role.js';
import {linkTo} from '../route.js';
import {badge, stateOfCluster} from '../states.js';

function describeAgent({state, version, lacks, lastSeenTime}) {
  if (state === 'NotJoined') return 'not joined yet';
  if (lastSeenTime) return `${version}, last seen ${new Date(lastSeenTime).toLocaleString()}`;
  return `${version}, ${lacks ? `lacks ${lacks.join(', ')}` : state.toLowerCase()}`;
}

function view({path}, answer, extras) {
  const {cluster, pairs, units, objects} = answer;
  return [
    heading(kindOf(path), spell(path), [badge(stateOfCluster(cluster)), cluster.paused && badge('Paused')],
      h('a.button', {href: linkTo('releases/clusters', {cluster: path})}, 'Its releases'),
      h('a.button', {href: linkTo('graph', {cluster: path})}, 'Its graph')),
    unplanned(answer),
    banners(answer, extras),
    columns([troubles(answer), profilesCard(answer)], [
      card('About', '', facts(
        ['Namespace', pathOf(path).split('/')[0]],
        ['Kubernetes', cluster.version],
        ['Agent', cluster.agent && describeAgent(cluster.agent)],
        ['Labels', labelLinks(allLabels(cluster))],
        ['Shard', cluster.shard],
        ['Worker', !isTenant() && cluster.worker && h('a', {href: linkTo('workers')}, cluster.worker)],
        ['Profiles', [ratio(pairs.provisioned, pairs.total), ' provisioned']],
        ['Units', [ratio(units.provisioned, units.total), ' provisioned']],
        ['Objects', objects.desiredReady && [ratio(objects.ready, objects.desiredReady), ' ready']])),
      syncsCard(answer),
      groupsCard(answer),
      card('Commands', '', commands(
        !isTenant() && (cluster.unreachable || cluster.phase === 'Failed') && ['Try again now', 'retry', 'cluster', path],
        !isTenant() && !cluster.paused && ['Start no more work here', 'pause', 'cluster', path],
        ['This page in a terminal', 'status', 'cluster', path])),
    ]),
  ];
}

export const cluster = {
  title: ({path}) => spell(path),
  question: 'overview',
  query: ({path}) => ({of: path, limit: 300}),
  extras: (_, answer) => bannerExtras(answer),
  view,
};
