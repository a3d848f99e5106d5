// One unit: its error, health, history and trace.

import {h} from '../dom.js';
import {count, joined, number, when} from '../format.js';
import {unitName} from '../keys.js';
import {badge, mark} from '../states.js';
import {facts, message, row, table} from './basics.js';
import {copyable} from './copy.js';

const mostUnready = 50;

const objectName = ({kind, namespace, name}) => `${kind} ${namespace ? `${namespace}/` : ''}${name}`;

function health({state, ready = 0, unready = []}) {
  return h('span.badges', badge(state), `${number(ready)} of ${count(ready + unready.length, 'object')} ready`);
}

function unreadyObjects(unready) {
  return [
    table(['Object', 'Health', 'Reason'], unready.slice(0, mostUnready).map(o => row(objectName(o), objectName(o), badge(o.state), message(o.message)))),
    unready.length > mostUnready && h('footer', `And ${number(unready.length - mostUnready)} more.`),
  ];
}

function conclusion({state, time, change, revision, repeats, traceID, message: text}) {
  return h('li', {key: `${change} ${state}`}, mark(state), h('div',
    h('p', h('b', state), ' ', h('span.muted', joined([when(time), change && `change ${change}`, revision && `revision ${revision}`, repeats && `${number(repeats + 1)} times in a row`], ' · '))),
    message(text),
    traceID && h('small', 'Trace ', h('code', traceID))));
}

export function unitCard(unit, href) {
  const {chart, drift, objects = [], objectCount} = unit;
  return h('section.card.unit', {key: unitName(unit), 'aria-label': unitName(unit)},
    h('header', h('h2', h('span.tag', unit.feature), h('a', {href}, unit.name)), h('span.badges', unit.leaving && h('span.tag', 'leaving'), badge(unit.state))),
    unit.message && h('pre.error', {class: unit.state === 'Failed' || unit.state === 'Conflict' ? 'bad' : 'idle'}, unit.message),
    facts(
      ['Chart', chart && joined([chart.name, chart.version, chart.url && h('span.muted', `from ${chart.url}`)], ' ')],
      ['Revision', unit.revision],
      ['Since', when(unit.lastTransitionTime)],
      ['Failures in a row', unit.attempts],
      ['Next try', when(unit.nextRetryTime)],
      ['Health', unit.health && health(unit.health)],
      ['Drift', drift && [`${count(drift.repairs, 'repair')}, the last of ${drift.lastObject} `, when(drift.lastRepairTime)]],
      ['Trace ID', unit.traceID && copyable(unit.traceID)]),
    unit.health?.unready && unreadyObjects(unit.health.unready),
    unit.history && [h('h3', 'History'), h('ol.timeline', unit.history.map(conclusion))],
    objectCount > 0 && h('details', h('summary', count(objectCount, 'object')),
      h('ul.objects', objects.map(o => h('li', objectName(o))), objectCount > objects.length && h('li.muted', `and ${number(objectCount - objects.length)} more`))));
}
