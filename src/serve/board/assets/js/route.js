// Addresses have the form #/PROJECT/PAGE/ID?QUERY.

/** @import { Route } from "./types.js" */

/** @param {string} part */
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
  return { project, page: page || "inbox", id, query: Object.fromEntries(new URLSearchParams(search)) };
}

/** @param {Route} route */
export function address({ project, page, id, query }) {
  const path = [project, page, id].filter(Boolean).map(encodeURIComponent).join("/");
  const search = String(new URLSearchParams(Object.entries(query).filter(([, value]) => value)));
  return `#/${path}${search && `?${search}`}`;
}

/**
 * A page of the current project.
 * @param {string} page
 * @param {Record<string, string>} [query]
 */
export const link = (page, id = "", query = {}) => address({ project: currentRoute().project, page, id, query });

/**
 * This page, with some of its query changed.
 * @param {Record<string, string>} changes
 */
export function variant(changes) {
  const route = currentRoute();
  return address({ ...route, query: { ...route.query, ...changes } });
}
