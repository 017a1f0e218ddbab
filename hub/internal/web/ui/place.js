// Where the user is. It is kept after the address's #, so that it can be linked to and reaches no server's log.

export function currentPlace() {
  const parts = new URLSearchParams(location.hash.slice(1));
  const [find, match, failure] = ['find', 'match', 'failure'].map((name) => parts.get(name) ?? '');
  return { view: parts.has('matches') || find || match || failure ? 'matches' : 'overview', find, match, failure };
}

// linkTo returns the address of a search, and of the match or failure that is open beside it.
export function linkTo({ find, match, failure }) {
  const parts = new URLSearchParams(Object.entries({ find, match, failure }).filter(([, value]) => value));
  return `#${parts.size > 0 ? parts : 'matches'}`;
}
