// Parses and builds the board's URLs, which have the form `#/PROJECT/PAGE/ID?QUERY`.

/** @import { Route } from "./ui-types.js" */

let projectOnScreen = "";

/** Returns the project on the screen. While another one is loading, the URL names that one. */
export const shownProject = () => projectOnScreen;

/** @param {string} project */
export const setShownProject = (project) => (projectOnScreen = project);

/**
 * Decodes one part of a URL. Invalid percent-encoding is returned unchanged.
 * @param {string} part
 */
function decode(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

/** @returns {Route} */
export function currentRoute() {
  const [path = "", search = ""] = location.hash.slice(2).split("?");
  const [project = "", page = "", id = ""] = path.split("/").map(decode);
  return {
    project,
    page: page || "inbox",
    id,
    query: Object.fromEntries(new URLSearchParams(search)),
  };
}

/**
 * Returns the URL of a route. Empty parts and empty query values are left out.
 * @param {Route} route
 */
export function routeUrl({ project, page, id, query }) {
  const path = [project, page, id].filter(Boolean).map(encodeURIComponent).join("/");
  const search = String(new URLSearchParams(Object.entries(query).filter(([, value]) => value)));
  return `#/${path}${search && `?${search}`}`;
}

/**
 * Returns the URL of a page in the current project.
 * @param {string} page
 * @param {Record<string, string>} [query]
 */
export const link = (page, id = "", query = {}) =>
  routeUrl({ project: currentRoute().project, page, id, query });

/**
 * Returns the URL of the current page with some query values changed. An empty value removes its
 * key.
 * @param {Record<string, string>} changes
 */
export function linkWithQuery(changes) {
  const route = currentRoute();
  return routeUrl({ ...route, query: { ...route.query, ...changes } });
}
