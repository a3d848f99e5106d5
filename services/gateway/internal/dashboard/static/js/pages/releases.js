// Which version of which chart runs: grouped over the fleet, or release by release.

import {h} from '../dom.js';
import {count, joined, number, when} from '../format.js';
import {spell} from '../keys.js';
import {card, empty, heading, link, row, some, table} from '../parts/basics.js';
import {command} from '../parts/copy.js';
import {linkTo, linkToUnits} from '../route.js';
import {badge} from '../states.js';

const mostGroups = 500, clustersOnPage = 25;

const looks = new Map([['UpToDate', ['Ready', 'Up to date']], ['Outdated', ['Outdated']]]);

const stateBadge = ({versionState}) => badge(...looks.get(versionState) ?? ['Unknown']);

const filtersOf = ({chart, repository, version, cluster, selector, outdated}) => ({chart, repository, version, cluster, selector, outdated});

// titled names a cell where a narrow screen has no room for the table's head.
const titled = (title, ...content) => h('div', {'data-title': title}, content);

function newer({version, newestVersion, newestPatch, checkedTime, message, versionState}) {
  const offer = (title, other) => other && other !== version && h('span.tag.cause', `${title} ${other}`);
  return [
    h('span.badges', stateBadge({versionState}), newestPatch !== newestVersion && offer('patch', newestPatch), offer('newest', newestVersion)),
    h('small', joined([message, checkedTime && ['checked ', when(checkedTime)]], ' · ')),
  ];
}

const versionOf = ({version, appVersion}) => [h('code', version), appVersion && h('small', `app ${appVersion}`)];

function outdatedSwitch({path, query}) {
  return h('a.button', {href: linkTo(path, {...filtersOf(query), outdated: query.outdated ? '' : 'true'})}, query.outdated ? 'Show all' : 'Only outdated');
}

const none = ({outdated}) => outdated ? empty('No release is known to be outdated')
  : empty('No Helm release runs here', 'A profile’s helmCharts appear once they are deployed.');

function groupRow(query, group) {
  const {chart, repository, version, appVersion, clusterCount, profiles, profileCount} = group;
  return row(JSON.stringify([chart, repository, version, appVersion]),
    [h('a', {href: linkTo('releases/clusters', {...filtersOf(query), chart, repository})}, chart), h('small', repository)],
    titled('Version', versionOf(group)),
    titled('Runs on', h('a', {href: linkTo('releases/clusters', {...filtersOf(query), chart, repository, version})}, count(clusterCount, 'cluster')),
      h('small', some(profiles.slice(0, 3).map(key => link(key)), profileCount))),
    newer(group));
}

function groupsView(route, {items, total, unknown}) {
  const {query} = route, outdated = items.filter(({versionState}) => versionState === 'Outdated').length;
  const title = query.outdated ? count(total, 'outdated version') : `${count(total, 'version')} of charts`;
  return [
    heading('Releases', title, !query.outdated && items.length === total && outdated > 0 && badge('Outdated', `${number(outdated)} outdated`), outdatedSwitch(route)),
    h('div.releases', card('What runs', 'A failed upgrade still runs its old version',
      items.length ? table(['Chart', 'Version', 'Runs on', 'In the repository'], items.map(group => groupRow(query, group))) : none(query),
      query.outdated && unknown > 0 && h('footer', `${count(unknown, 'other version')} could not be compared with a repository.`),
      total > items.length && h('footer', `And ${number(total - items.length)} more.`, command('get', 'releases')))),
  ];
}

function releaseRow(release) {
  const {cluster, profile, release: name, chart, state, wanted} = release;
  return row(JSON.stringify([cluster, profile, name]),
    [link(cluster), h('small', h('a', {href: linkToUnits(profile, cluster, {feature: 'Helm', name})}, name))],
    titled('Chart', chart, h('small', link(profile))),
    titled('Version', versionOf(release)),
    titled('Unit', badge(state ?? 'Orphaned'), wanted && h('small', `${wanted} is wanted`)),
    newer(release));
}

function eachView(route, answer) {
  const {path, query} = route;
  const title = joined([[query.chart, query.version].filter(Boolean).join(' '), query.cluster && spell(query.cluster)], ' on ');
  const step = (label, to) => h('a.button', {href: linkTo(path, {...filtersOf(query), continue: to})}, label);
  return [
    heading('Releases', title.length ? title : 'On every cluster', '', outdatedSwitch(route), h('a.button', {href: linkTo('releases')}, 'The whole fleet')),
    h('div.releases', card('Releases', query.repository,
      answer.items.length ? table(['Cluster and release', 'Chart', 'Version', 'Unit', 'In the repository'], answer.items.map(releaseRow)) : none(query),
      (query.continue || answer.continue) && h('footer', h('nav.badges', {'aria-label': 'Pages'}, query.continue && step('First'), answer.continue && step('Next', answer.continue))))),
  ];
}

export const releases = {
  title: () => 'Releases',
  question: 'releases',
  query: ({query}) => ({...filtersOf(query), limit: mostGroups}),
  view: groupsView,
};

export const clusterReleases = {
  title: () => 'Releases',
  question: 'clusterreleases',
  query: ({query}) => ({...filtersOf(query), continue: query.continue, limit: clustersOnPage}),
  view: eachView,
};
