// The query string is the page's whole state. Controls change it, and everything is drawn from it.

/** @typedef {Record<string, string | string[] | null>} Changes An empty value removes the parameter. */

let listener = () => {};

/** @param {() => void} action */
export function onChange(action) {
  listener = action;
  addEventListener("popstate", action);
}

/** @param {string} name */
export function getAll(name) {
  const values = new URLSearchParams(location.search).getAll(name);
  return [...new Set(values)].filter((value) => value !== "");
}

/** @param {string} name */
export function get(name) {
  return getAll(name)[0] ?? "";
}

/**
 * The present address with some changes.
 * @param {Changes} changes
 */
export function link(changes) {
  const parameters = new URLSearchParams(location.search);
  // `q` and `user` choose a view where none is named, and taking them away must not leave that view.
  if (!get("view") && impliedView() !== "overview") {
    parameters.set("view", impliedView());
  }
  for (const [name, values] of Object.entries(changes)) {
    parameters.delete(name);
    for (const value of [values].flat()) {
      if (value) {
        parameters.append(name, value);
      }
    }
  }
  return `?${parameters}`;
}

/** The view of an address that names none. */
export function impliedView() {
  if (get("user")) {
    return "user";
  }
  return get("q") ? "segments" : "overview";
}

/** @param {string} address */
function visit(address) {
  if (address !== (location.search || "?")) {
    history.pushState(null, "", address);
  }
  listener();
}

/** @param {Changes} changes */
export function go(changes) {
  visit(link(changes));
}

/** Follows the page's own links without loading it again. */
export function watchLinks() {
  document.addEventListener("click", (event) => {
    const address = event.target instanceof Element ? event.target.closest("a")?.getAttribute("href") : null;
    const wantsAnotherTab = event.ctrlKey || event.metaKey || event.shiftKey || event.altKey;
    if (address?.startsWith("?") && !wantsAnotherTab) {
      event.preventDefault();
      visit(address);
    }
  });
}
