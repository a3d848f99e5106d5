// What several pages show of FleetSyncs.

import {h} from '../dom.js';
import {joined, number, when} from '../format.js';
import {badge} from '../states.js';
import {card, link} from './basics.js';

const looks = new Map(Object.entries({
  Synced: ['Ready', 'Synced'],
  Fetching: ['Progressing', 'Fetching'],
  Suspended: ['Paused', 'Suspended'],
  CommitRefused: ['CommitRefused'],
  FetchFailed: ['FetchFailed'],
}));

export const syncBadge = reason => badge(...looks.get(reason) ?? ['Unknown', reason]);

// A revision is such as main@sha1:HASH.
export const shortHash = ({revision}) => h('code', {title: revision}, revision.split(':').at(-1).slice(0, 7));

// syncsCard lists the fleet's FleetSyncs, or the one that a profile, cluster or group belongs to.
export function syncsCard({of, fleetSyncs, more}) {
  const item = ({fleetSync, reason, applied, file}) => h('li', {key: fleetSync},
    h('div.spread', h('span.named', link(fleetSync)), syncBadge(reason)),
    file && h('p.message', file),
    applied?.subject && h('p.summary', applied.subject),
    h('small.subject', applied ? joined([shortHash(applied), applied.author && h('bdi', applied.author), when(applied.time)], ' · ') : 'No commit is in force yet'));
  return fleetSyncs?.length > 0 && card(of ? 'Belongs to' : 'FleetSyncs', of ? 'A commit changes it' : 'The commit in force', h('ul.rows.syncs', fleetSyncs.map(item)),
    more?.fleetSyncs > 0 && h('footer', `And ${number(more.fleetSyncs)} more. Search finds any by name.`));
}
