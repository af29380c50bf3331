// The address's fragment, `#/section/name/tab?key=value`. It holds every search, filter and order, so that going back,
// reloading and a shared link all show the same thing.

function halves() {
  const [route, ...query] = location.hash.slice(2).split("?");
  return { route, query: query.join("?") };
}

/** The section, and the names that follow it. */
export function parts() {
  const { route } = halves();
  try {
    return route.split("/").map(decodeURIComponent);
  } catch {
    return [route];
  }
}

export const parameters = () => new URLSearchParams(halves().query);

/** @param {string} route @param {URLSearchParams} query */
const fragment = (route, query) => `#/${route}${query.size ? `?${query}` : ""}`;

/**
 * Changes parameters without showing the page anew, and without adding a step to the history.
 * @param {Record<string, string | null>} values One that is null or empty is taken out.
 */
export function remember(values) {
  const query = parameters();
  for (const [name, value] of Object.entries(values)) {
    if (value) query.set(name, value);
    else query.delete(name);
  }
  if (String(query) !== String(parameters())) history.replaceState(null, "", fragment(halves().route, query));
}

/** The address of a page. @param {string[]} parts @param {Record<string, string>} parameters Empty ones are left out. */
export function link(parts, parameters = {}) {
  const given = Object.entries(parameters).filter(([, value]) => value);
  return fragment(parts.map(encodeURIComponent).join("/"), new URLSearchParams(given));
}
