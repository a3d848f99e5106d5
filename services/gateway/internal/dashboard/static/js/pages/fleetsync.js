// One FleetSync: which commit is in force, and why a later one is not.

import {h} from '../dom.js';
import {number, when} from '../format.js';
import {pathOf, spell} from '../keys.js';
import {card, columns, empty, facts, heading, message} from '../parts/basics.js';
import {commands} from '../parts/copy.js';
import {syncBadge} from '../parts/syncs.js';
import {linkTo} from '../route.js';

const commitFacts = ({revision, subject, author}, ...more) => facts(
  ['Subject', subject && h('p.subject', subject)], ['Author', author && h('p.subject', author)], ['Revision', h('code', revision)], ...more);

function refusedCard(refused) {
  const problem = ({file, line, message: text}) => h('li', file && h('p.subject', h('b', line ? `${file}:${line}` : file)), message(text));
  return refused && card('Refused commit', ['Nothing of it is stored · ', when(refused.time)], commitFacts(refused), h('ul.rows.problems', refused.problems.map(problem)));
}

function waitingCard({reason, message: text, lastTransitionTime}) {
  return reason !== 'Synced' && reason !== 'CommitRefused' && card('Repository', when(lastTransitionTime), h('ul.rows', h('li', message(text))));
}

function view({path}, {items: [sync]}) {
  if (!sync) return h('section.card', empty('There is no such FleetSync', h('a', {href: linkTo('')}, 'Go to the overview')));
  const {spec, status: {applied, refused, objects, skipped, conditions: [ready]}} = sync;
  return [
    heading('FleetSync', spell(path), syncBadge(ready.reason)),
    columns([
      waitingCard(ready),
      refusedCard(refused),
      card('In force', applied && when(applied.time), applied ? commitFacts(applied, ['Change', applied.change]) : empty('No commit yet')),
      skipped?.length > 0 && card('Skipped', 'These hold no documents of Tender’s', h('ul.rows', h('li', message(skipped.join('\n'))))),
    ], [
      card('About', '', facts(['Follows', `${spec.sourceRef.kind} ${spec.sourceRef.name}`], ['Folder', spec.path], ['Objects', number(objects)])),
      card('Commands', '', commands(['This page in a terminal', 'status', 'fleetsync', pathOf(path)])),
    ]),
  ];
}

function query({path}) {
  const [namespace, name] = ['default', ...pathOf(path).split('/')].slice(-2);
  return {kind: 'FleetSync', namespace, name};
}

export const fleetsync = {title: ({path}) => spell(path), question: 'objects', query, view};
