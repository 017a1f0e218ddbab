// The small figures that several views share. Each says by shape or word what it says by colour.

import { h } from './dom.js';
import { number } from './format.js';
import { GROUPS } from './model.js';

const TONES = {
  good: ['Up', 'Live', 'Ready', 'Placed', 'Complete', 'FINISHED'],
  busy: ['Connecting', 'Scaling', 'Updating', 'Pending', 'Progressing', 'Soaking', 'Removing', 'Deleting', 'RUNNING'],
  held: ['Cordoned', 'Drained', 'Paused', 'TAKEN_BACK', 'OPERATOR', 'TIMED_OUT', 'UNKNOWN'],
};

// badge shows a state. One that it does not know is an agent's refusal, and so bad.
export function badge(state, text = state) {
  const tone = Object.keys(TONES).find((name) => TONES[name].includes(state)) ?? 'bad';
  return h('span.badge', { class: tone }, text);
}

export const swatch = (group) => h('i.swatch', { class: group.toLowerCase() });

export function describe(groups) {
  return GROUPS.filter((group) => groups[group] > 0).map((group) => `${number(groups[group])} ${group}`).join(', ') || 'no servers';
}

export function stateBar(groups) {
  return h('span.bar', { role: 'img', 'aria-label': describe(groups) },
    GROUPS.filter((group) => groups[group] > 0).map((group) => h('i', { class: group.toLowerCase(), style: { 'flex-grow': groups[group] } })));
}

// table lays rows out under headings. A heading that starts with # is that of numbers.
export function table(headings, rows) {
  const align = (i) => (headings[i].startsWith('#') ? 'number' : null);
  return h('table', {},
    h('thead', {}, h('tr', {}, headings.map((heading, i) => h('th', { scope: 'col', class: align(i) }, heading.replace('#', ''))))),
    h('tbody', {}, rows.map(({ stale, cells: [name, ...rest] }) => h('tr', { class: stale ? 'stale' : null },
      h('th', { scope: 'row' }, name), rest.map((cell, i) => h('td', { class: align(i + 1) }, cell))))));
}
