// Docs, handbooks and diaries: a searchable list beside the one being read.

import { Refusal, get } from "../api.js";
import { link, variant } from "../route.js";
import { html, repeat } from "../ui/html.js";
import { showFirstMatch, withMatches } from "../ui/matches.js";
import { empty, remainder } from "../ui/parts.js";
import { passageView } from "../ui/prose.js";
import { filterBox } from "../ui/search-box.js";

/** @import { Article, Listing, Page, Shelf } from "../types.js" */

const ENTRIES_AT_ONCE = 200;

/** @type {Record<Shelf, {name: string, picture: import("../ui/icons.js").IconName, purpose: string}>} */
export const SHELVES = {
  docs: {
    name: "Docs",
    picture: "doc",
    purpose: "Agents write down here how the project works, for those who come after them.",
  },
  handbooks: {
    name: "Handbooks",
    picture: "book",
    purpose: "Each worker keeps what it has learned and the pitfalls it has met.",
  },
  diaries: {
    name: "Diaries",
    picture: "calendar",
    purpose: "Workers note what they did on each task, and the leader what it decided.",
  },
};

/**
 * Nothing if it has been deleted.
 * @param {Record<string, string | number>} args
 * @returns {Promise<Article | undefined>}
 */
const loadArticle = (args) =>
  get("article", args).catch((error) =>
    error instanceof Refusal && error.code === "not_found" ? undefined : Promise.reject(error),
  );

/**
 * @param {Article} article
 * @param {string} q
 */
const articleView = ({ title, byline, passages, total }, q) =>
  html`<article>
    <header>
      <h2>${withMatches(title, q)}</h2>
      <p class="muted">${withMatches(byline, q)}</p>
    </header>
    ${passages.map((passage) => passageView(passage, q))}${remainder(passages.length, total, variant({ most: String(passages.length + ENTRIES_AT_ONCE) }))}
  </article>`;

/**
 * @param {Shelf} shelf
 * @returns {Page}
 */
export const library =
  (shelf) =>
  () =>
  async ({ project, query }) => {
    const { name, picture, purpose } = SHELVES[shelf];
    const q = query.q ?? "";
    const most = Number(query.most) || ENTRIES_AT_ONCE;
    /** @type {Listing} */
    const { entries, total } = await get("shelf", { project, shelf, q, most });
    const open = query.open ?? entries[0]?.key;
    const article = open ? await loadArticle({ project, shelf, key: open, q, most }) : undefined;
    const reading = () =>
      article ? articleView(article, q) : empty(picture, "This entry is gone", "It was deleted. Choose another.");

    /** @param {Listing["entries"][number]} entry */
    const entryView = ({ key, title, byline, excerpt }) =>
      html`<a href=${variant({ open: key })} aria-current=${key === open} data-item
        ><b class="clip">${title}</b><span class="excerpt">${withMatches(excerpt ?? byline, q)}</span></a
      >`;
    const more = remainder(entries.length, total, variant({ most: String(most + ENTRIES_AT_ONCE) }));
    const none = q
      ? empty("search", "Nothing matches", "Every word must appear, in any order.")
      : empty(picture, `No ${shelf} yet`, purpose);
    const view = () =>
      html`<div class="page full">
        <header class="page-head">
          <h1 class="grow">${name}</h1>
          ${filterBox(`Search ${shelf}`, (text) => link(shelf, "", { q: text }))}
        </header>
        ${
          article || entries.length
            ? html`<div class="library">
                <nav aria-label=${name}>${repeat(entries, (entry) => entry.key, entryView)}${more}</nav>
                ${repeat([open], String, () => html`<div class="reader" tabindex="0">${reading()}</div>`)}
              </div>`
            : none
        }
      </div>`;
    return { title: article ? article.title : name, view, onArrival: showFirstMatch };
  };
