// The table of clusters, those in trouble first.

import { byId, h, render } from './dom.js';
import { age, number } from './format.js';
import { badge, stateBar, table } from './marks.js';
import { healthOf, labelsOf } from './model.js';

const HEADINGS = ['Cluster', 'Health', 'Last heard', '#Fleets', '#Ready', '#Allocated', 'Servers', 'Labels', 'Agent'];
const urgency = (cluster) => (cluster.up ? Number(cluster.cordoned) : 2);

export function showClusters(clusters, delay, filtered) {
  const rows = clusters.toSorted((a, b) => urgency(b) - urgency(a)).map((cluster) => ({
    stale: !cluster.up,
    cells: [
      cluster.name,
      [badge(healthOf(cluster)), cluster.reason && h('span.quiet.reason', {}, cluster.reason)],
      lastHeard(cluster, delay),
      number([...cluster.cells.values()].filter((cell) => cell.name).length),
      number(cluster.total.groups.Ready),
      number(cluster.total.groups.Allocated),
      stateBar(cluster.total.groups),
      h('span.chips', {}, labelsOf(cluster).map((label) => h('span', {}, label))),
      h('span.quiet.version', { title: cluster.agentVersion }, cluster.agentVersion),
    ],
  }));
  render(byId('clusters'), rows.length > 0 ? table(HEADINGS, rows)
    : h('p.empty', {}, filtered ? 'No cluster passes the filters.' : 'No cluster has joined. Invite one with: regatta token create --join NAME'));
}

function lastHeard(cluster, delay) {
  if (cluster.age === null) return 'never';
  const seconds = cluster.age + delay;
  return cluster.up && seconds < 3 ? 'now' : [`${age(seconds)} ago `, !cluster.up && h('span.tag', {}, 'stale')];
}
