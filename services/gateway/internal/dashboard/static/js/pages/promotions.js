// Every promotion, or one with its last runs: which revision is at which stage, and what it waits for.

import {h} from '../dom.js';
import {count, joined, when} from '../format.js';
import {pathOf} from '../keys.js';
import {card, empty, heading, message, row, table} from '../parts/basics.js';
import {command, commands} from '../parts/copy.js';
import {bar, ratio, workShares} from '../parts/totals.js';
import {linkTo} from '../route.js';
import {badge} from '../states.js';

// Each phase of a run and each step of a stage borrows the look of a state, and has its own words.
const looks = new Map(Object.entries({
  Progressing: ['Progressing', 'Progressing'],
  Completed: ['Ready', 'Completed'],
  Halted: ['Failed', 'Halted'],
  Superseded: ['Unused', 'Superseded'],
  RollingBack: ['Progressing', 'Rolling back'],
  RolledBack: ['NotReady', 'Rolled back'],
  Waiting: ['Pending', 'Not reached'],
  Deploying: ['Provisioning', 'Deploying'],
  Soaking: ['Blocked', 'Soaking'],
  Verifying: ['Provisioning', 'Verifying'],
  AwaitingWindow: ['Paused', 'Awaiting its window'],
  AwaitingApproval: ['Held', 'Awaiting approval'],
  Passed: ['Ready', 'Passed'],
  Failed: ['Failed', 'Failed'],
}));

const stepBadge = step => badge(...looks.get(step) ?? ['Unknown', step]);

const deadlines = new Map([['Deploying', 'times out '], ['Verifying', 'times out '], ['Soaking', 'ends '], ['AwaitingWindow', 'opens ']]);

const stageOf = (stages, name) => stages?.find(stage => stage.name === name) ?? {};

function stageRow({metadata, status}, run, {name}) {
  const {step = 'Waiting', revision, until, approvedRevision, approvedBy} = stageOf(run.stages, name);
  const {clusters} = stageOf(status?.stages, name);
  return row(name,
    revision ? h('a', {href: linkTo(`ClusterProfile/${metadata.name}-${name}`)}, name) : name,
    revision ? h('span.tag', `revision ${revision}`) : h('span.muted', 'none yet'),
    h('span.badges', stepBadge(step), h('small', joined([
      until && deadlines.has(step) && [deadlines.get(step), when(until)],
      approvedRevision && approvedRevision === run.revision && ['approved', approvedBy && ` by ${approvedBy}`],
    ], ' · '))),
    revision && clusters && h('div.progress', bar(workShares(clusters)), ratio(clusters.provisioned, clusters.total)));
}

function advice({metadata: {name}, spec: {stages}}, run) {
  const at = stages.findIndex(stage => stage.name === run.stage), next = stages[at + 1];
  const gated = run.phase === 'Progressing' && next && stages[at]?.trigger?.manual && stageOf(run.stages, run.stage).approvedRevision !== run.revision;
  const hasEarlier = run.stages?.some(stage => stage.fallback && stage.fallback !== run.revision);
  return commands(
    gated && [`See what would change in ${next.name}, and let it go on`, 'promote', name, '--revision', run.revision],
    (run.phase === 'Halted' || run.phase === 'RolledBack') && ['Try this revision again', 'retry', 'promotion', name],
    hasEarlier && (run.phase === 'Progressing' || run.phase === 'Halted') && ['Roll this revision back', 'abort', name, '--revision', run.revision],
    ['This promotion in a terminal', 'status', 'promotion', name]);
}

function promotionCard(promotion, run, linked) {
  const {name} = promotion.metadata;
  const notes = [run.message, run.fetching && 'The next revision waits for its content.', ...(run.warnings ?? []).map(warning => `Warning: ${warning}`)].filter(Boolean);
  return h('section.card.promotion', {key: name, 'aria-label': name},
    h('header', h('h2', linked ? h('a', {href: linkTo(`ClusterPromotion/${name}`)}, name) : 'Stages'),
      run.revision ? h('span.badges', h('span.tag', `revision ${run.revision}`), stepBadge(run.phase)) : h('span.aside', 'No run has begun')),
    notes.length > 0 && h('ul.rows', notes.map(note => h('li', message(note)))),
    table(['Stage', 'Has', 'Step', 'Clusters provisioned'], promotion.spec.stages.map(stage => stageRow(promotion, run, stage))),
    advice(promotion, run));
}

function runsCard({history}) {
  const past = ({revision, cause, author, change, started, phase, stage}) => h('li', {key: `${revision} ${started}`}, h('span.tag', `revision ${revision}`),
    h('div', h('p.said', cause), h('small', joined([stepBadge(phase), phase !== 'Completed' && stage && `at ${stage}`, author && `by ${author}`, change && `change ${change}`, when(started)], ' · '))));
  return history?.length > 0 && card('Runs', '', h('ol.timeline', history.toReversed().map(past)));
}

const nameIn = ({page, path}) => page === 'promotion' ? pathOf(path) : undefined;

function view(route, {items}, {objects: runs}) {
  if (runs === undefined) return null;
  const name = nameIn(route);
  const runOf = promotion => runs?.items.find(run => run.metadata.name === promotion.metadata.name)?.spec ?? {};
  const none = name ? empty('There is no such promotion', h('a', {href: linkTo('promotions')}, 'All promotions'))
    : empty('No promotions yet', 'A ClusterPromotion takes a change through stages, such as staging and then production.', command('apply', '-f', 'promotion.yaml'));
  return [
    name ? heading('ClusterPromotion', name) : heading('Promotions', count(items.length, 'promotion')),
    items.length ? items.map(promotion => promotionCard(promotion, runOf(promotion), !name)) : h('section.card', none),
    name && items.map(promotion => runsCard(runOf(promotion))),
  ];
}

export const promotions = {
  title: route => nameIn(route) ?? 'Promotions',
  question: 'objects',
  query: route => ({kind: 'ClusterPromotion', name: nameIn(route)}),
  extras: route => ({objects: {kind: 'PromotionRun', name: nameIn(route)}}),
  view,
};
