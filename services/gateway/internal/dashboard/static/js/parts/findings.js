// Troubles, and the holds and pauses that wait for a person.

import {h} from '../dom.js';
import {count, number, when} from '../format.js';
import {nounOf, unitName} from '../keys.js';
import {linkTo, linkToUnits} from '../route.js';
import {badge, mark} from '../states.js';
import {card, empty, link, message, some} from './basics.js';
import {command, scope} from './copy.js';

const mostPauses = 5;

const ofKind = (overview, kind) => overview.findings.filter(finding => finding.kind === kind);

const exampleLink = ({cluster, profile, unit}) => link(cluster, profile ? linkToUnits(profile, cluster, unit) : linkTo(cluster));

const isGroup = ({of}) => Boolean(of) && nounOf(of) === 'group';

// scopeOf is the profile or the cluster that an overview is narrowed to.
const scopeOf = ({of}) => of && nounOf(of) !== 'group' ? {[nounOf(of)]: of} : {};

// bannerExtras are the questions that add detail to the banners. The planner answers one, and may be down.
export const bannerExtras = overview => ({
  removals: ofKind(overview, 'Held').length > 0 && !isGroup(overview) && scopeOf(overview),
  objects: ofKind(overview, 'Paused').length > 0 && {kind: 'Pause', limit: 200},
});

function reach(finding) {
  if (finding.fleetSync) return h('p.reach', 'FleetSync ', link(finding.fleetSync));
  return h('p.reach',
    finding.profiles && [some(finding.profiles.map(key => link(key)), finding.profileCount), finding.clusterCount > 0 && ' on '],
    some(finding.examples?.map(exampleLink) ?? [], finding.clusterCount),
    finding.kind.includes('Promotion') && [' · ', h('a', {href: linkTo('promotions')}, 'Promotions')]);
}

function banner(state, title, ...body) {
  return h('section.banner.held', {'aria-label': title}, mark(state), h('div', h('h2', title), body));
}

function heldBanner(overview, removals) {
  const held = ofKind(overview, 'Held');
  const removal = ({profile, change, units, clusters, examples, reason}) => h('p',
    reason ? 'The restored backup would change or remove ' : `Change ${change} takes `,
    h('b', some(units.slice(0, 3).map(unitName), units.length)), ' of ', link(profile), reason ? ' on ' : ' off ',
    some(examples.map(cluster => exampleLink({cluster, profile})), clusters), reason ? `: ${reason}.` : '.');
  return held.length > 0 && banner('Held', removals?.clusters ? `Removals from ${count(removals.clusters, 'cluster')} wait for approval` : 'Removals wait for approval',
    removals?.items?.length ? removals.items.slice(0, 10).map(removal) : held.map(reach),
    h('div.advice', command('approve', ...scope(scopeOf(overview))),
      h('span.muted', `lets them go ahead${isGroup(overview) ? ', with any outside this group' : ''}. Undoing the change cancels them.`)));
}

function pausedBanner(overview, listing) {
  const paused = ofKind(overview, 'Paused'), here = scopeOf(overview);
  const profiles = new Set(overview.profiles.map(({profile}) => profile));
  const clusters = new Set(paused.flatMap(finding => finding.examples.map(({cluster}) => cluster)));
  const bears = ({spec}) => ['profile', 'cluster'].every(noun => !spec[noun] || !here[noun] || spec[noun] === here[noun]) &&
    (!overview.of || (!spec.profile || profiles.has(spec.profile)) && (!spec.cluster || clusters.has(spec.cluster)));
  const pauses = listing?.items.filter(bears) ?? [];
  const resume = ({metadata, spec}) => h('div.advice', {key: metadata.name},
    command('resume', ...(spec.profile || spec.cluster ? scope(spec) : ['--all'])),
    h('span.muted', 'ends the pause that began ', when(metadata.creationTimestamp), '.'));
  return paused.length > 0 && banner('Paused', 'Work is paused',
    paused.slice(0, mostPauses).map(finding => h('div', {key: finding.message}, h('p.said', finding.message), reach(finding))),
    pauses.slice(0, mostPauses).map(resume),
    Math.max(paused.length, pauses.length) > mostPauses && h('div.advice', command('get', 'pauses'), h('span.muted', 'lists them all.')));
}

export const banners = (overview, extras) => h('div.banners', heldBanner(overview, extras.removals), pausedBanner(overview, extras.objects));

// pattern sets off the placeholders that stand for what differs between clusters.
const pattern = finding => finding.clusterCount <= 1 ? finding.message
  : finding.message.split(/(<(?:cluster|address|n)>)/).map((part, i) => i % 2 ? h('var', part) : part);

const hasBanner = kind => kind === 'Held' || kind === 'Paused';

// hasTroublesCard is false where there is nothing that could be in trouble.
export const hasTroublesCard = ({clusters, findings}) => clusters.total > 0 || findings.some(({fleetSync}) => fleetSync);

export function troubles(overview) {
  const found = overview.findings.filter(({kind}) => !hasBanner(kind));
  const more = Object.entries(overview.more?.findings ?? {}).reduce((sum, [kind, n]) => hasBanner(kind) ? sum : sum + n, 0);
  const item = finding => h('li', {key: finding.kind + finding.message},
    h('div.lead', badge(finding.kind), !overview.cluster && !finding.fleetSync && h('b', count(finding.clusterCount, 'cluster'))),
    h('div', message(pattern(finding)), reach(finding)));
  return card('Needs attention', found.length > 0 && !overview.cluster && 'Like failures are grouped',
    found.length ? h('ul.rows.findings', found.map(item)) : empty([mark('Ready'), 'Nothing is failing']),
    more > 0 && h('footer', `And ${number(more)} more, each on fewer clusters. A group, a profile or a cluster shows its own.`));
}
