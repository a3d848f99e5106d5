// Lays a dependency graph out in columns, prerequisites to the left. It looks at names and edges alone, so a change of
// state moves nothing.

const sweeps = 8;

const mean = values => values.reduce((a, b) => a + b, 0) / values.length;

// nodes has prerequisites before dependents. The result has each one's column and the y of its middle, and each edge as
// the places that it passes. pitch is the height of a node with its margin, and lane that of an edge that passes by.
export function layOut(nodes, pitch, lane) {
  const places = new Map(nodes.map(node => [node.profile, {key: node.profile, size: pitch, column: 0, left: [], right: []}]));
  const pairs = nodes.flatMap(node => (node.dependsOn ?? []).filter(key => places.has(key)).map(key => [places.get(key), places.get(node.profile)]));
  assignColumns(pairs);
  const columns = [];
  const add = place => (columns[place.column] ??= []).push(place);
  places.forEach(add);
  const lanes = new Map();
  const edges = pairs.filter(([from, to]) => from.column < to.column).map(([from, to]) => {
    const way = [from];
    // The long edges of one prerequisite share a lane, and branch off it.
    for (let column = from.column + 1; column < to.column; column++) {
      const id = `${column} ${from.key}`;
      if (!lanes.has(id)) {
        lanes.set(id, {size: lane, column, left: [], right: []});
        add(lanes.get(id));
      }
      way.push(lanes.get(id));
    }
    way.push(to);
    way.slice(1).forEach((place, i) => {
      if (place.left.includes(way[i])) return;
      place.left.push(way[i]);
      way[i].right.push(place);
    });
    return {from: from.key, to: to.key, way};
  });
  arrange(columns);
  const all = columns.flat();
  const top = all.reduce((least, place) => Math.min(least, place.y - place.size / 2), Infinity);
  all.forEach(place => place.y -= top);
  return {places, edges, columns: columns.length, height: all.reduce((most, place) => Math.max(most, place.y + place.size / 2), 0)};
}

// Each node goes right of its prerequisites, and then as near to its dependents as it can.
function assignColumns(pairs) {
  for (const [from, to] of pairs) to.column = Math.max(to.column, from.column + 1);
  const latest = new Map();
  for (const [from, to] of pairs.toReversed()) latest.set(from, Math.min(latest.get(from) ?? Infinity, (latest.get(to) ?? to.column) - 1));
  latest.forEach((column, place) => place.column = Math.max(column, 0));
}

// Sweeps to and fro put each place level with its neighbours, which also takes most crossings out.
function arrange(columns) {
  columns.forEach(column => {
    column.forEach(place => place.y = 0);
    spread(column);
  });
  for (let sweep = 0; sweep <= sweeps; sweep++) {
    const leftwards = sweep % 2 === 0;
    (leftwards ? columns.toReversed() : columns).forEach(column => {
      for (const place of column) {
        const neighbours = sweep === sweeps ? [...place.left, ...place.right] : leftwards ? place.right : place.left;
        if (neighbours.length) place.y = mean(neighbours.map(other => other.y));
      }
      spread(column.sort((a, b) => a.y - b.y));
    });
  }
}

// spread parts the places that overlap. Each run of them is centred on where its members want to be.
function spread(column) {
  const runs = [];
  for (const place of column) {
    let run = {count: 1, size: place.size, top: place.y - place.size / 2};
    while (runs.length && runs.at(-1).top + runs.at(-1).size > run.top) {
      const above = runs.pop(), count = above.count + run.count;
      run = {count, size: above.size + run.size, top: (above.top * above.count + (run.top - above.size) * run.count) / count};
    }
    runs.push(run);
  }
  let next = 0;
  for (let {count, top} of runs) {
    for (const place of column.slice(next, next += count)) {
      place.y = top + place.size / 2;
      top += place.size;
    }
  }
}

// lineage is a profile, all that it needs, and all that needs it.
export function lineage(nodes, key) {
  const needed = new Set([key]), needing = new Set([key]);
  for (const node of nodes.toReversed()) if (needed.has(node.profile)) node.dependsOn?.forEach(other => needed.add(other));
  for (const node of nodes) if (node.dependsOn?.some(other => needing.has(other))) needing.add(node.profile);
  return new Set([...needed, ...needing]);
}
