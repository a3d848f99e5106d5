import {h} from '../dom.js';
import {kindOf, spell} from '../keys.js';
import {empty, heading, unplanned} from '../parts/basics.js';
import {bannerExtras, banners, troubles} from '../parts/findings.js';
import {clustersCard, profilesCard} from '../parts/lists.js';
import {syncsCard} from '../parts/syncs.js';
import {totals} from '../parts/totals.js';
import {badge} from '../states.js';

function view({path}, answer, extras) {
  const {total, failed, progressing, notReady} = answer.clusters;
  const state = !total ? 'Unused' : failed ? 'Failed' : progressing ? 'Progressing' : notReady ? 'NotReady' : 'Ready';
  const none = empty('No cluster is in this group', 'A group selects among the clusters of its own namespace. With no selector it has none, and with {} all.');
  return [
    heading(kindOf(path), spell(path), badge(state)),
    unplanned(answer),
    banners(answer, extras),
    total > 0 && [totals(answer, {group: path}), troubles(answer)],
    h('div.columns.even', clustersCard(extras.matrix, {group: path}, none), total > 0 && profilesCard(answer)),
    syncsCard(answer),
  ];
}

export const group = {
  title: ({path}) => spell(path),
  question: 'overview',
  query: ({path}) => ({of: path, limit: 50}),
  extras: ({path}, answer) => ({matrix: {group: path, limit: 20}, ...bannerExtras(answer)}),
  view,
};
