// The GlobalFleets: a list of all, and the shares, reasons and rollout of the chosen one.

import { byId, clamp, h, render } from './dom.js';
import { age, compareNames, maximum, number } from './format.js';
import { badge, table } from './marks.js';
import { keyOf } from './model.js';

const HEADINGS = ['Cluster', 'State', 'Ready of wanted', '#In use', '#Buffer', '#Min', '#Max', 'Reason'];
const REFRESH_MS = 1000;
const STALE_MS = 6000;

export class Policies {
  #list = byId('policy-list');
  #fetch;
  #policies = [];
  #chosenKey;
  // Frames carry no shares, which would be a row for every fleet in every cluster. The chosen one's are fetched.
  #shares = {};
  #asked = {};

  constructor(fetchGlobalFleet) {
    this.#fetch = fetchGlobalFleet;
    this.#list.addEventListener('click', ({ target }) => {
      const option = target.closest('[role=option]');
      if (option) this.#choose(Number(option.dataset.index));
    });
    this.#list.addEventListener('keydown', (event) => {
      const move = { ArrowUp: -1, ArrowDown: 1, PageUp: -5, PageDown: 5, Home: -Infinity, End: Infinity }[event.key];
      if (!move) return;
      event.preventDefault();
      this.#choose(clamp(this.#index() + move, 0, this.#policies.length - 1));
    });
  }

  show(policies) {
    this.#policies = policies;
    byId('policies').hidden = policies.length === 0;
    if (policies.length === 0) return;
    this.#draw();
    this.#refresh();
  }

  #index() { return Math.max(this.#policies.findIndex((policy) => keyOf(policy) === this.#chosenKey), 0); }

  #choose(index) {
    this.#chosenKey = keyOf(this.#policies[index]);
    this.show(this.#policies);
    this.#list.children[index].scrollIntoView({ block: 'nearest' });
  }

  // refresh keeps to one call at a time, however fast the choice changes.
  async #refresh() {
    const policy = this.#policies[this.#index()];
    const key = keyOf(policy);
    if (this.#asked.pending || (this.#asked.key === key && Date.now() - this.#asked.at < REFRESH_MS)) return;
    this.#asked = { key, at: Date.now(), pending: true };
    // After a failure the last shares stay, and are marked as they grow old.
    const fetched = await this.#fetch(policy).catch(() => null);
    this.#asked = { key, at: Date.now() };
    if (fetched) this.#shares = { key, at: Date.now(), clusters: fetched.clusters };
    this.show(this.#policies);
  }

  #draw() {
    const index = this.#index();
    const policy = this.#policies[index];
    render(this.#list, this.#policies.map((each, i) => h('li', { role: 'option', id: `policy-${i}`, 'data-index': i, 'aria-selected': i === index },
      h('b', {}, each.name), badge(each.state),
      h('span.quiet', {}, each.namespace), h('span.quiet', {}, `${number(each.ready)} of ${number(each.wanted)} Ready`))));
    this.#list.setAttribute('aria-activedescendant', `policy-${index}`);
    render(byId('policy'),
      h('div.summary', {}, h('h3', {}, policy.name), policy.rollout && rollout(policy.rollout)),
      conditions(policy.conditions),
      this.#shares.key === keyOf(policy) ? shares(this.#shares) : h('p.empty', {}, 'Fetching its shares…'));
  }
}

// conditions shows each type once: many clusters may report the same, and their rows say which.
function conditions(all) {
  return [...Map.groupBy(all, ({ type }) => type)].map(([type, [first, ...more]]) => h('p.notice', {},
    badge('Trouble', type), ' ', first.message, more.length > 0 && h('span.quiet', {}, ` (and ${number(more.length)} more)`)));
}

function rollout({ state, wave, waves, message }) {
  const stage = (n) => (state === 'Complete' || n < wave ? 'done' : n === wave && 'current');
  return h('p.rollout', {}, h('span.quiet', {}, 'Rollout'), badge(state),
    h('span.waves', { 'aria-hidden': true }, Array.from({ length: waves }, (_, i) => h('i', { class: stage(i + 1) }))),
    wave > 0 && h('span', {}, `wave ${wave} of ${waves}`), h('span.quiet', {}, message));
}

function shares({ clusters, at }) {
  const old = Date.now() - at > STALE_MS;
  const settled = (row) => Number(row.state === 'Placed');
  const sorted = clusters.toSorted((a, b) => settled(a) - settled(b) || compareNames(a.cluster, b.cluster));
  return [
    old && h('p.notice', {}, h('span.tag', {}, 'stale'), ` These shares are ${age((Date.now() - at) / 1000)} old.`),
    table(HEADINGS, sorted.map(({ cluster, state, ready, wanted, inUse, share, reason }) => ({
      stale: old || state === 'Silent' || state === 'Lost',
      cells: [
        cluster, badge(state),
        h('span.progress', {}, h('span.bar', {}, ready > 0 && h('i.ready', { style: { width: `${100 * Math.min(ready / wanted, 1)}%` } })), `${number(ready)} of ${number(wanted)}`),
        number(inUse),
        ...(share ? [share.bufferPercent ? `${share.bufferPercent}%` : number(share.buffer), number(share.minReplicas), maximum(share.maxReplicas)] : ['–', '–', '–']),
        h('span.reason', {}, reason),
      ],
    }))),
  ];
}
