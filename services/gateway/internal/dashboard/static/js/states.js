// Every state has a word and a shape of its own, so that colour only repeats them.

import {h} from './dom.js';

const ring = 'M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 1 0 0-12.5';
const tick = 'M3.5 8.5l3 3 6-7', turning = 'M13.5 8a5.5 5.5 0 1 1-1.8-4.1M12.5 1.5v3h-3';

const looks = new Map(Object.entries({
  Ready: ['good', tick],
  Provisioned: ['good', tick],
  Progressing: ['busy', turning],
  Provisioning: ['busy', turning],
  Removing: ['busy', 'M3 4.5h10M6.5 2.5h3M4.5 4.5l.5 9h6l.5-9'],
  Pending: ['idle', `${ring}M8 5v3l2 1.5`],
  Blocked: ['idle', 'M4 2.5h8M4 13.5h8M5 2.5c0 5.5 6 5.5 6 11M11 2.5c0 5.5-6 5.5-6 11'],
  Failed: ['bad', 'M4 4l8 8M12 4l-8 8'],
  Conflict: ['bad', 'M9 1.5L3.5 9H8l-1 5.5L12.5 7H8z'],
  Unreachable: ['bad', `${ring}M3.7 12.3l8.6-8.6`],
  Stuck: ['warn', 'M2 8h8M7 5l3 3-3 3M13.5 3v10'],
  NotReady: ['warn', 'M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.1', 'Not ready'],
  CheckFailed: ['bad', 'M1.5 8h3l2-4.5 3 9 2-4.5h3', 'Check fails'],
  CheckUnknown: ['warn', 'M1.5 8h3l2-4.5 1.5 4.5M11 8h.1M14 8h.1', 'Not judged'],
  Outdated: ['warn', 'M8 13.5v-11M3.5 7L8 2.5 12.5 7'],
  Missing: ['bad', 'M2.5 5.5v-3h3M10.5 2.5h3v3M13.5 10.5v3h-3M5.5 13.5h-3v-3'],
  Held: ['held', 'M3.5 7.5h9v6h-9zM5.5 7.5V5a2.5 2.5 0 0 1 5 0v2.5'],
  AwaitsPromotion: ['held', 'M2 8h8M7 5l3 3-3 3M13.5 3v3M13.5 10v3', 'At a gate'],
  PromotionFailed: ['bad', 'M5.5 3l-3 3 3 3M2.5 6H10a3.5 3.5 0 0 1 0 7H6', 'Stage failed'],
  CommitRefused: ['bad', 'M1.5 8h3M11.5 8h3M5.5 5.5l5 5M10.5 5.5l-5 5', 'Commit refused'],
  FetchFailed: ['bad', 'M8 2v7M5 6l3 3 3-3M3 13h3M10 13h3', 'Cannot fetch'],
  Paused: ['held', 'M5.5 3.5v9M10.5 3.5v9'],
  DryRun: ['idle', 'M1.5 8C4.5 2.5 11.5 2.5 14.5 8C11.5 13.5 4.5 13.5 1.5 8M8 7.5v1', 'Dry run'],
  Twin: ['idle', 'M2 5h8v8H2zM6 3h8v8'],
  Orphaned: ['idle', 'M8 2l6 6-6 6-6-6z'],
  Unused: ['idle', 'M4 8h8', 'No clusters'],
  Foreign: ['idle', 'M4 8h8', 'Not yours'],
  Unknown: ['idle', 'M5.5 5.5a2.5 2.5 0 1 1 3.8 2.1C8.5 8.1 8 8.6 8 9.5M8 12.5v.1'],
}));

const lookOf = state => looks.get(state) ?? looks.get('Unknown');

export const toneOf = state => lookOf(state)[0];
export const shapeOf = state => lookOf(state)[1];
export const wordFor = state => lookOf(state)[2] ?? state;

export const drawing = shape => h('svg.icon', {viewBox: '0 0 16 16', 'aria-hidden': 'true'}, h('path', {d: shape}));
export const mark = state => h('span.mark', {class: toneOf(state), role: 'img', 'aria-label': wordFor(state)}, drawing(shapeOf(state)));
export const badge = (state, text = wordFor(state)) => h('span.badge', {class: toneOf(state)}, drawing(shapeOf(state)), text);

const failing = state => state === 'Failed' || state === 'Conflict';

// stateOf is the one word for a matrix's cell, an explanation, or a profile's overview.
export function stateOf({state, missing, foreign, held, paused, notReady, dryRun, clusters}) {
  // A profile's overview counts clusters, where the others say yes or no.
  const everywhere = n => n && (!clusters || n === clusters.total);
  if (missing) return 'Missing';
  if (foreign) return 'Foreign';
  if (failing(state)) return state;
  if (held) return 'Held';
  if (everywhere(paused) && state !== 'Provisioned') return 'Paused';
  if (state === 'Provisioned' && notReady) return 'NotReady';
  if (state === 'Provisioned' && everywhere(dryRun)) return 'DryRun';
  return state ?? 'Unused';
}

export const stateOfCluster = ({unreachable, phase}) => unreachable ? 'Unreachable' : phase;
