// Signing in, following the hub, and drawing the views.

import { showCharts } from './charts.js';
import { showClusters } from './clusters.js';
import { byId, h, render } from './dom.js';
import { age, number, plural } from './format.js';
import { Grid } from './grid.js';
import { fetchFailures, fetchGlobalFleet, fetchMatches, watch } from './hub.js';
import { badge, swatch } from './marks.js';
import { Matches } from './matches.js';
import { GROUPS, advance, narrow } from './model.js';
import { Policies } from './policies.js';
import { currentPlace } from './place.js';
import { showTotals } from './totals.js';

// Frames come every 1 to 4 s.
const STALE_SECONDS = 6;
const VIEWS = ['overview', 'matches'];
const THEMES = ['auto', 'light', 'dark'];

// The token lasts as long as the tab.
const token = () => sessionStorage.getItem('token') ?? '';
const grid = new Grid();
const policies = new Policies((policy) => fetchGlobalFleet(token(), policy));
const matches = new Matches({ fetchMatches: (filter) => fetchMatches(token(), filter), fetchFailures: (since) => fetchFailures(token(), since) });

let model = null;
let broken = null; // why there is no stream, if there is none
let following = null; // aborts the stream; null while the page asks for a token

async function follow() {
  following?.abort();
  following = new AbortController();
  try {
    await watch(token(), following.signal, {
      onFrame(frame) { [model, broken] = [advance(model, frame), null]; draw(); },
      onBreak(error) { broken = error; draw(); },
    });
  } catch (refusal) {
    // Without a token it was worth a try, since a client certificate may do.
    const reason = token() && `Refused: ${refusal.message}.`;
    sessionStorage.removeItem('token');
    [model, broken, following] = [null, null, null];
    matches.forget();
    draw();
    render(byId('refusal'), reason);
    byId('token').focus();
  }
}

function signIn(secret) {
  sessionStorage.setItem('token', secret.trim());
  model = null;
  matches.forget();
  follow();
  draw();
}

// A link may carry a token after its #, a part that browsers never send.
function signInFromLink() {
  const parts = new URLSearchParams(location.hash.slice(1));
  const secret = parts.get('token');
  if (secret === null) return false;
  parts.delete('token');
  history.replaceState(null, '', parts.size > 0 ? `#${parts}` : location.pathname);
  signIn(secret);
  return true;
}

function draw() {
  const delay = model ? (Date.now() - model.received) / 1000 : 0;
  const stale = broken !== null || delay > STALE_SECONDS;
  byId('sign-in').hidden = following !== null;
  byId('sign-out').hidden = !token();
  const place = currentPlace();
  document.querySelector('nav').hidden = !model;
  for (const view of VIEWS) {
    byId(view).hidden = !model || view !== place.view;
    byId(view).classList.toggle('stale', stale);
    byId(`to-${view}`).ariaCurrent = view === place.view ? 'page' : null;
  }
  render(byId('connection'), following && badge(stale ? 'Reconnecting' : model ? 'Live' : 'Connecting'));
  render(byId('viewer'), model && `${model.viewer.name} · ${namespacesOf(model.viewer)}`);
  byId('outage').hidden = !stale;
  render(byId('outage'), stale && `No word from the hub${broken ? ` (${broken.message})` : ''}. `,
    stale && model && h('b', {}, `Every figure is stale: ${age(delay)} old. `), stale && 'Trying again.');
  if (model && place.view === 'matches') matches.show(place, model.clusters.filter(({ up }) => !up).map(({ name }) => name));
  else if (model) drawFigures(delay);
}

const namespacesOf = ({ namespaces }) => (namespaces.length === 0 ? 'all namespaces' : namespaces.join(', '));

function drawFigures(delay) {
  const filters = { fleet: byId('fleet-filter').value, cluster: byId('cluster-filter').value, trouble: byId('only-trouble').checked };
  const shown = narrow(model, filters);
  const some = (part, all, noun) => (part.length < all.length ? `${number(part.length)} of ` : '') + plural(all.length, noun);
  showTotals(model);
  showCharts(model);
  render(byId('shown'), `${some(shown.fleets, model.fleets, 'fleet')}, ${some(shown.clusters, model.clusters, 'cluster')}`);
  grid.show(shown, delay);
  say('no-fleets', shown.fleets.length === 0 && (model.fleets.length > 0 ? 'No fleet passes the filters.' : 'No cluster reports a fleet yet.'));
  policies.show(shown.policies);
  say('no-policies', shown.policies.length === 0
    && (model.globalFleets.length > 0 ? 'No GlobalFleet passes the filters.' : 'There is none. Place a fleet with: regatta apply -f FILE'));
  say('folder-error', model.folderError && `The policy folder is not being applied:\n${model.folderError}`);
  showClusters(shown.clusters, delay, model.clusters.length > 0);
}

function say(id, text) {
  byId(id).hidden = !text;
  render(byId(id), text);
}

function setTheme(theme) {
  document.documentElement.dataset.theme = theme;
  localStorage.setItem('theme', theme);
  render(byId('theme'), `Theme: ${theme}`);
}

byId('theme').addEventListener('click', () => setTheme(THEMES[(THEMES.indexOf(document.documentElement.dataset.theme) + 1) % THEMES.length]));
byId('filters').addEventListener('input', draw);
byId('sign-in').addEventListener('submit', (event) => {
  event.preventDefault();
  signIn(byId('token').value);
  byId('token').value = '';
});
byId('sign-out').addEventListener('click', () => {
  sessionStorage.removeItem('token');
  location.reload();
});
document.addEventListener('keydown', (event) => {
  if (event.key !== '/' || event.target.matches('[type=search], [type=password]')) return;
  event.preventDefault();
  byId(currentPlace().view === 'matches' ? 'sought' : 'fleet-filter').focus();
});
// A tab that nobody looks at costs the hub nothing.
document.addEventListener('visibilitychange', () => {
  if (document.hidden) following?.abort();
  else if (following) follow();
});
window.addEventListener('hashchange', () => signInFromLink() || draw());
window.addEventListener('resize', draw);
// Figures go on ageing when no frame comes.
setInterval(() => model && !document.hidden && Date.now() - model.received > 1500 && draw(), 1000);

setTheme(localStorage.getItem('theme') ?? THEMES[0]);
render(byId('legend'), GROUPS.map((group) => h('li', {}, swatch(group), group)));
if (!signInFromLink()) follow();
draw();
