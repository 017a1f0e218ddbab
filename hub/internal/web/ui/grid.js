// The grid of fleets by clusters. Only the cells in sight exist, so its cost
// does not grow with the estate. Column 0 is the total over all clusters.

import { byId, clamp, h, render } from './dom.js';
import { age, maximum, number, plural } from './format.js';
import { badge, stateBar } from './marks.js';
import { STATES, healthOf, troubleOf } from './model.js';

const ROW = 48;
const NARROWEST = 136;
const px = (n) => `${n}px`;

export class Grid {
  #element = byId('grid');
  #fleets = [];
  #columns = [null];
  #delay = 0;
  // The cursor is held by name, so that it stays put when rows and columns come and go.
  #cursor = {};

  constructor() {
    this.#element.addEventListener('scroll', () => this.#draw());
    this.#element.addEventListener('keydown', (event) => this.#press(event));
    this.#element.addEventListener('click', ({ target }) => {
      const cell = target.closest('[role=gridcell]');
      if (cell) this.#moveTo(Number(cell.dataset.row), Number(cell.dataset.column));
    });
  }

  // show takes the figures, and how many seconds ago they came.
  show({ fleets, clusters }, delay) {
    [this.#fleets, this.#columns, this.#delay] = [fleets, [null, ...clusters], delay];
    this.#element.hidden = fleets.length === 0;
    this.#draw();
  }

  #position() {
    return {
      row: Math.max(this.#fleets.findIndex((fleet) => fleet.key === this.#cursor.fleet), 0),
      column: Math.max(this.#columns.findIndex((cluster) => cluster?.name === this.#cursor.cluster), 0),
    };
  }

  #widths() {
    const room = this.#element.clientWidth;
    const label = clamp(Math.floor(room / 3), 132, 200);
    return { label, cell: Math.max(Math.floor((room - label) / this.#columns.length), NARROWEST) };
  }

  #press(event) {
    const { row, column } = this.#position();
    const page = Math.max(Math.floor(this.#element.clientHeight / ROW) - 1, 1);
    const far = event.ctrlKey || event.metaKey;
    const to = {
      ArrowUp: [row - 1, column], ArrowDown: [row + 1, column], ArrowLeft: [row, column - 1], ArrowRight: [row, column + 1],
      PageUp: [row - page, column], PageDown: [row + page, column], Home: [far ? 0 : row, 0], End: [far ? Infinity : row, Infinity],
    }[event.key];
    if (!to || event.altKey) return;
    event.preventDefault();
    this.#moveTo(clamp(to[0], 0, this.#fleets.length - 1), clamp(to[1], 0, this.#columns.length - 1));
  }

  #moveTo(row, column) {
    const [view, { label, cell }] = [this.#element, this.#widths()];
    this.#cursor = { fleet: this.#fleets[row].key, cluster: this.#columns[column]?.name };
    view.scrollTop = clamp(view.scrollTop, (row + 2) * ROW - view.clientHeight, row * ROW);
    view.scrollLeft = clamp(view.scrollLeft, label + (column + 1) * cell - view.clientWidth, column * cell);
    this.#draw();
    view.scrollIntoView({ block: 'nearest' });
  }

  #draw() {
    const [view, { label, cell: width }, cursor] = [this.#element, this.#widths(), this.#position()];
    if (this.#fleets.length === 0) {
      render(byId('cell'));
      return;
    }
    const rows = inSight(view.scrollTop / ROW, window.innerHeight / ROW, this.#fleets.length, cursor.row);
    const columns = inSight(view.scrollLeft / width, (view.clientWidth - label) / width, this.#columns.length, cursor.column);
    const at = (column) => ({ 'aria-colindex': column + 2, style: { left: px(label + column * width) } });
    const size = { width: px(label + this.#columns.length * width), height: px((this.#fleets.length + 1) * ROW) };
    render(view, h('div.sheet', { role: 'rowgroup', style: { ...size, '--row': px(ROW), '--label': px(label), '--cell': px(width) } },
      h('div.row.head', { role: 'row', 'aria-rowindex': 1 },
        h('div.label', { role: 'columnheader', 'aria-colindex': 1 }, h('b', {}, 'Fleet'), h('span.quiet', {}, 'Ready / Allocated')),
        columns.map((column) => h('div.cell', { role: 'columnheader', ...at(column) }, this.#heading(this.#columns[column])))),
      rows.map((row) => h('div.row', { role: 'row', 'aria-rowindex': row + 2, style: { top: px((row + 1) * ROW) } },
        h('div.label', { role: 'rowheader', 'aria-colindex': 1, title: this.#fleets[row].key },
          h('b', {}, nameOf(this.#fleets[row])), h('span.quiet', {}, this.#fleets[row].namespace)),
        columns.map((column) => cellOf(this.#fleets[row], this.#columns[column], {
          ...at(column), id: `cell-${row}-${column}`, 'data-row': row, 'data-column': column, 'aria-selected': row === cursor.row && column === cursor.column,
        }))))));
    view.setAttribute('aria-rowcount', this.#fleets.length + 1);
    view.setAttribute('aria-colcount', this.#columns.length + 1);
    view.setAttribute('aria-activedescendant', `cell-${cursor.row}-${cursor.column}`);
    render(byId('cell'), this.#details(this.#fleets[cursor.row], this.#columns[cursor.column]));
  }

  #heading(cluster) {
    if (!cluster) return [h('b', {}, 'All clusters'), h('span.quiet', {}, 'that are up')];
    const health = healthOf(cluster);
    return [h('b', { title: cluster.name }, cluster.name), badge(health, health === 'Silent' ? `Silent ${age(cluster.age + this.#delay)}` : health)];
  }

  #details(fleet, cluster) {
    const title = h('b', {}, `${nameOf(fleet)} in ${cluster?.name ?? plural(fleet.live.length, 'cluster')}`);
    const cell = cluster ? cluster.cells.get(fleet.key) : fleet.total;
    if (!cell) return [title, h('span', {}, 'not there')];
    const { counts, autoscaler, unschedulable } = cell;
    return [title, [
      STATES.flatMap(({ name }, i) => (counts[i] > 0 ? `${number(counts[i])} ${name}` : [])).join(', ') || 'no servers',
      unschedulable > 0 && `no node has room for ${number(unschedulable)}`,
      autoscaler && `buffer ${number(autoscaler.buffer)}, min ${number(autoscaler.min)}, max ${maximum(autoscaler.max)}`,
      cluster && `${cluster.up ? 'heard' : 'stale: last heard'} ${age(cluster.age + this.#delay)} ago`,
      !cluster && fleet.silent > 0 && `leaves out ${plural(fleet.silent, 'silent cluster')}`,
    ].map((fact) => fact && h('span', {}, fact))];
  }
}

const nameOf = (fleet) => fleet.name || '(no Fleet)';

// inSight returns the indexes to draw. The cursor's is among them, for assistive technology to refer to.
function inSight(first, span, count, cursor) {
  const indexes = new Set([cursor]);
  for (let i = Math.max(Math.floor(first) - 1, 0); i < Math.min(first + span + 1, count); i++) indexes.add(i);
  return [...indexes].sort((a, b) => a - b);
}

function cellOf(fleet, cluster, attributes) {
  const cell = cluster ? cluster.cells.get(fleet.key) : fleet.total;
  if (!cell) return h('div.cell.absent', { role: 'gridcell', 'aria-label': 'not there', ...attributes });
  const stale = cluster && !cluster.up;
  const trouble = troubleOf(cell);
  return h('div.cell', { role: 'gridcell', class: stale ? 'stale' : !cluster && 'total', ...attributes },
    h('span.counts', {},
      h('span', { 'aria-hidden': true }, h('b', {}, number(cell.groups.Ready)), ` / ${number(cell.groups.Allocated)}`),
      stale ? h('span.tag', {}, 'stale') : trouble && badge('Trouble', trouble)),
    stateBar(cell.groups));
}
