// The lists that several pages have.

import {h} from '../dom.js';
import {number} from '../format.js';
import {ownLabels} from '../labels.js';
import {isTenant} from '../role.js';
import {linkTo, linkToUnits} from '../route.js';
import {badge, mark, stateOf, stateOfCluster, wordFor} from '../states.js';
import {card, empty, link, message, row, table} from './basics.js';
import {command} from './copy.js';
import {bar, clusterShares, exceptions, ratio, workShares} from './totals.js';

const tag = text => h('span.tag', text);

// profileTags tell what a profile's state does not.
export function profileTags(profile) {
  const state = stateOf(profile), total = profile.clusters?.total ?? 1;
  const also = (other, n) => n > 0 && state !== other && (n < total ? tag(`${wordFor(other).toLowerCase()} on ${number(n)}`) : badge(other));
  return h('span.badges',
    profile.deleted && tag('deleted'), profile.leaving && tag('leaving'), profile.rolledBack && tag(`rolled back to ${profile.rolledBack}`),
    also('Held', profile.held), also('Paused', profile.paused), also('DryRun', profile.dryRun));
}

export function labelLinks(terms) {
  return terms.length > 0 && h('span.badges', terms.map(selector => h('a.tag', {key: selector, href: linkTo('matrix', {selector})}, selector)));
}

const rest = n => n > 0 && h('footer', `And ${number(n)} more, none worse than these. Search finds any by name.`);

export const noClusters = () => isTenant()
  ? empty('No clusters yet', 'An admin gives a tenant its clusters, with a RoleRequest.')
  : empty('No clusters yet', 'Register one, and it appears here at once.', command('cluster', 'add', 'prod', '--kubeconfig', 'prod.yaml', '--label', 'env=prod'));

export function profilesCard({profiles, more, cluster}) {
  const acrossClusters = p => {
    const shares = workShares(p.clusters, p.notReady);
    return row(p.profile, [link(p.profile), profileTags(p)], badge(stateOf(p)), h('div.progress', bar(shares), ratio(shares[0][1], p.clusters.total)));
  };
  const onCluster = p => row(p.profile, [link(p.profile, linkToUnits(p.profile, cluster.cluster)), profileTags(p)], badge(stateOf(p)), message(p.message));
  const none = cluster
    ? empty('No profile selects this cluster', isTenant() ? 'Select it by its labels, in a profile’s clusterSelector.' : 'Give it the labels that a profile’s clusterSelector asks for.')
    : empty('No profiles here yet', 'A ClusterProfile says what to deploy, and to which clusters.', command('apply', '-f', 'profiles/'));
  return card('Profiles', profiles.length > 1 && 'The worst first',
    profiles.length ? table(['Profile', 'State', cluster ? 'Reason' : 'Clusters ready'], profiles.map(cluster ? onCluster : acrossClusters)) : none,
    rest(more?.profiles));
}

export function groupsCard({groups, more, of}) {
  const item = ({group, phase, clusters}) => h('li', {key: group},
    h('div.spread', h('span.named', mark(clusters.total ? phase : 'Unused'), link(group)), ratio(clusters.ready, clusters.total)),
    bar(clusterShares(clusters)), exceptions([...clusterShares(clusters), ['Unreachable', clusters.unreachable]]));
  const none = of ? empty('In no group') : empty('No groups yet', 'Apply a ClusterGroup to follow the clusters that a selector picks, such as a region or a stage.');
  return !isTenant() && card('Groups', groups.length > 0 && 'Clusters ready', groups.length ? h('ul.rows.groups', groups.map(item)) : none, rest(more?.groups));
}

// clustersCard shows the first page of a matrix. With a profile in the filter, the states are that profile's.
export function clustersCard(matrix, filter, none) {
  const item = r => {
    const cell = filter.profile && r.cells[0];
    return cell
      ? row(r.cluster, link(r.cluster, linkToUnits(filter.profile, r.cluster)), badge(stateOf(cell)), message(cell.message) || labelLinks(ownLabels(r)))
      : row(r.cluster, link(r.cluster), badge(stateOfCluster(r)), labelLinks(ownLabels(r)));
  };
  return matrix && card('Clusters', matrix.total > 0 && h('a', {href: linkTo('matrix', filter)}, `All ${number(matrix.total)} in the matrix`),
    matrix.total ? table(['Cluster', 'State', filter.profile ? 'Reason or labels' : 'Labels'], matrix.rows.map(item)) : none,
    matrix.continue && h('footer', `These are the first ${matrix.rows.length} by name. Each figure at the top leads to the clusters with that state.`));
}
