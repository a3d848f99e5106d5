import {h} from '../dom.js';
import {count, number, when} from '../format.js';
import {card, empty, heading, row, table} from '../parts/basics.js';
import {command} from '../parts/copy.js';
import {badge} from '../states.js';

const shardName = name => name || 'default';

function view(_, {items, shards}) {
  const most = Math.max(1, ...(items ?? []).map(worker => worker.clusters));
  const load = n => h('div.progress', h('div.bar', {'aria-hidden': 'true'}, n > 0 && h('span.busy', {'--share': n}), n < most && h('span.rest', {'--share': most - n})), h('span.ratio', h('b', number(n))));
  const worker = w => row(w.name, h('code', w.name), w.draining ? badge('Removing', 'Draining') : badge('Ready', 'Working'), shardName(w.shard), load(w.clusters), number(w.backlog), when(w.joined));
  const shard = s => row(s.name, shardName(s.name), s.workers ? badge('Ready', 'Served') : badge('Stuck', 'No worker'), number(s.workers), number(s.clusters), number(s.backlog));
  return [
    heading('Workers', `${count(items?.length ?? 0, 'worker')} in ${count(shards?.length ?? 0, 'shard')}`),
    card('Workers', 'The backlog counts units that are not done', items?.length
      ? table(['Worker', 'State', 'Shard', 'Clusters', 'Backlog', 'Joined'], items.map(worker))
      : empty('No worker is running', 'Nothing is deployed until one does.', command('run', 'deployer'))),
    shards?.length > 0 && card('Shards', '', table(['Shard', 'State', 'Workers', 'Clusters', 'Backlog'], shards.map(shard))),
  ];
}

export const workers = {title: () => 'Workers', question: 'workers', query: () => ({}), view};
