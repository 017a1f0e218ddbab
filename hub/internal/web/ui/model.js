// What the page knows, rebuilt from the hub's frames.

import { compareNames } from './format.js';

// STATES is in the order of a cell's counts, each with the group that draws it.
export const STATES = [
  ['PortAllocation', 'Starting'], ['Creating', 'Starting'], ['Starting', 'Starting'], ['Scheduled', 'Starting'],
  ['RequestReady', 'Starting'], ['Ready', 'Ready'], ['Reserved', 'Reserved'], ['Allocated', 'Allocated'],
  ['Unhealthy', 'Failed'], ['Error', 'Failed'], ['Shutdown', 'Stopping'], ['Terminating', 'Stopping'],
].map(([name, group]) => ({ name, group }));

export const GROUPS = ['Ready', 'Allocated', 'Reserved', 'Starting', 'Failed', 'Stopping'];

export const keyOf = ({ namespace, name }) => `${namespace}/${name}`;

// advance returns the model after a frame. A stream's first frame, which names the viewer, stands alone.
export function advance(before, frame) {
  const known = new Map(frame.viewer ? [] : before.clusters.map((cluster) => [cluster.name, cluster.cells]));
  const clusters = frame.clusters.map(({ changed, removed, age, ...cluster }) => {
    const cells = known.get(cluster.name) ?? new Map();
    for (const gone of removed) cells.delete(keyOf(gone));
    for (const cell of changed) cells.set(keyOf(cell), grouped(cell));
    return { ...cluster, cells, age: age ? parseFloat(age) : null, total: sum(cells.values()) };
  });
  return {
    ...frame,
    clusters: clusters.sort((a, b) => compareNames(a.name, b.name)),
    globalFleets: frame.globalFleets.sort((a, b) => compareNames(keyOf(a), keyOf(b))),
    viewer: frame.viewer ?? before.viewer,
    fleets: fleetsOf(clusters),
    total: sum(clusters.filter((cluster) => cluster.up).map((cluster) => cluster.total)),
    received: Date.now(),
  };
}

// fleetsOf totals each fleet over the clusters that are up, as the hub's APIs do.
function fleetsOf(clusters) {
  const fleets = new Map();
  for (const cluster of clusters) {
    for (const [key, cell] of cluster.cells) {
      if (!fleets.has(key)) fleets.set(key, { key, namespace: cell.namespace, name: cell.name, live: [], silent: 0 });
      if (cluster.up) fleets.get(key).live.push(cell);
      else fleets.get(key).silent++;
    }
  }
  return [...fleets.values()].map((fleet) => ({ ...fleet, total: sum(fleet.live) })).sort((a, b) => compareNames(a.key, b.key));
}

function sum(cells) {
  const total = { counts: STATES.map(() => 0), unschedulable: 0, autoscaler: null };
  for (const { counts, unschedulable, autoscaler } of cells) {
    for (let i = 0; i < STATES.length; i++) total.counts[i] += counts[i];
    total.unschedulable += unschedulable;
    if (!autoscaler) continue;
    total.autoscaler ??= { min: 0, max: 0, buffer: 0 };
    total.autoscaler.min += autoscaler.min;
    total.autoscaler.buffer += autoscaler.buffer;
    total.autoscaler.max = Math.min(total.autoscaler.max + autoscaler.max, 2 ** 31 - 1);
  }
  return grouped(total);
}

function grouped(cell) {
  const groups = Object.fromEntries(GROUPS.map((group) => [group, 0]));
  STATES.forEach(({ group }, i) => { groups[group] += cell.counts[i]; });
  return { ...cell, groups };
}

// troubleOf says, in a few words, why a cell needs attention, if it does.
export function troubleOf({ groups, unschedulable, autoscaler }) {
  if (groups.Ready === 0 && autoscaler?.buffer > 0) return 'none Ready';
  if (unschedulable > 0) return `${unschedulable} no room`;
  if (groups.Failed > 0) return `${groups.Failed} failed`;
  return '';
}

export function healthOf({ up, age, drained, cordoned }) {
  if (!up) return age === null ? 'Not connected' : 'Silent';
  if (drained) return 'Drained';
  return cordoned ? 'Cordoned' : 'Up';
}

export const labelsOf = (cluster) => Object.entries(cluster.labels).map(([key, value]) => `${key}=${value}`).sort();

const POLICY_TROUBLE = ['Blocked', 'Diverged'];
export const policyInTrouble = (policy) => POLICY_TROUBLE.includes(policy.state) || policy.conditions.length > 0;

// narrow returns the fleets, clusters and GlobalFleets that pass the filters.
export function narrow(model, filters) {
  const has = (text, words) => words.toLowerCase().split(/\s+/).every((word) => text.toLowerCase().includes(word));
  let fleets = model.fleets.filter((fleet) => has(fleet.key, filters.fleet));
  let clusters = model.clusters.filter((cluster) => has([cluster.name, ...labelsOf(cluster)].join(' '), filters.cluster));
  let policies = model.globalFleets.filter((policy) => has(keyOf(policy), filters.fleet));
  if (filters.trouble) {
    const troubled = (fleet, cluster) => cluster.cells.has(fleet.key) && (!cluster.up || troubleOf(cluster.cells.get(fleet.key)));
    clusters = clusters.filter((cluster) => !cluster.up || fleets.some((fleet) => troubled(fleet, cluster)));
    fleets = fleets.filter((fleet) => clusters.some((cluster) => troubled(fleet, cluster)));
    policies = policies.filter(policyInTrouble);
  }
  return { fleets, clusters, policies };
}
