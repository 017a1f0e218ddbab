// Numbers and times as people read them.

const whole = new Intl.NumberFormat('en');
const rounded = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 });
const NO_MAXIMUM = 2 ** 31 - 1;

// compareNames puts site-9 before site-10.
export const compareNames = new Intl.Collator('en', { numeric: true }).compare;

export const number = (n) => whole.format(n);
export const roughly = (n) => rounded.format(n);
export const maximum = (n) => (n === NO_MAXIMUM ? 'none' : number(n));
export const plural = (n, noun) => `${number(n)} ${noun}${n === 1 ? '' : 's'}`;
export const milliseconds = (ms) => (ms < 1000 ? `${roughly(ms)} ms` : `${roughly(ms / 1000)} s`);

export function age(seconds) {
  if (seconds < 120) return `${Math.floor(seconds)} s`;
  if (seconds < 2 * 3600) return `${Math.floor(seconds / 60)} min`;
  if (seconds < 2 * 86400) return `${Math.floor(seconds / 3600)} h`;
  return `${Math.floor(seconds / 86400)} days`;
}

// length is exact to the second below an hour, as in "12 min 3 s".
export function length(ms) {
  const seconds = Math.max(Math.round(ms / 1000), 0);
  if (seconds < 60) return `${seconds} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
  return `${Math.floor(seconds / 3600)} h ${Math.floor((seconds % 3600) / 60)} min`;
}

const local = new Intl.DateTimeFormat('en', { month: 'short', day: 'numeric', hour: '2-digit', minute: '2-digit', second: '2-digit', hourCycle: 'h23' });
export const moment = (timestamp) => local.format(new Date(timestamp));
