// The Docs, Handbooks and Diaries pages. Each shows a searchable list of entries beside the
// selected entry. The API calls each of these three collections a `shelf`.

import { ApiError, get } from "../api.js";
import { withoutMarkdown } from "../format.js";
import { link, linkWithQuery } from "../route.js";
import { emptyState, moreRow } from "../ui/components.js";
import { html, repeat } from "../ui/html.js";
import { highlightText, scrollToFirstMatch } from "../ui/matches.js";
import { passageView } from "../ui/prose.js";
import { filterBox } from "../ui/search-box.js";

/** @import { Article, Category, GetEndpoints, Listing } from "../types.js" */
/** @import { Page } from "../ui-types.js" */
/** @import { IconName } from "../ui/icons.js" */

const ENTRIES_PER_PAGE = 200;

/**
 * The title and icon of each collection, and the `purpose` text that is shown while it is empty.
 * @type {Record<Category, {name: string, iconName: IconName, purpose: string}>}
 */
export const COLLECTIONS = {
  docs: {
    name: "Docs",
    iconName: "doc",
    purpose: "Agents document here how the project works, so that later agents can look it up.",
  },
  handbooks: {
    name: "Handbooks",
    iconName: "book",
    purpose: "Each worker records here what it has learned and which pitfalls it has found.",
  },
  diaries: {
    name: "Diaries",
    iconName: "calendar",
    purpose:
      "Workers record here what they did on each task, and the leader records its decisions.",
  },
};

/**
 * Fetches one entry. Returns undefined if the entry has been deleted.
 * @param {GetEndpoints["article"]["args"]} args
 * @returns {Promise<Article | undefined>}
 */
const loadArticle = (args) =>
  get("article", args).catch((error) =>
    error instanceof ApiError && error.code === "not_found" ? undefined : Promise.reject(error),
  );

/**
 * Renders one entry, with the words of the search text highlighted.
 * @param {Article} article
 * @param {string} searchText
 */
const articleView = ({ title, byline, passages, total }, searchText) => {
  const moreUrl = linkWithQuery({ most: String(passages.length + ENTRIES_PER_PAGE) });
  return html`<article>
    <header>
      <h2>${highlightText(title, searchText)}</h2>
      <p class="muted">${highlightText(byline, searchText)}</p>
    </header>
    ${passages.map((passage) => passageView(passage, searchText))}${moreRow(passages.length, total, moreUrl)}
  </article>`;
};

/**
 * Returns the page for one collection.
 * @param {Category} shelf
 * @returns {Page}
 */
export const libraryPage =
  (shelf) =>
  () =>
  async ({ project, query }) => {
    const { name, iconName, purpose } = COLLECTIONS[shelf];
    const searchText = query.q ?? "";
    const limit = Number(query.most) || ENTRIES_PER_PAGE;
    const { entries, total } = await get("shelf", { project, shelf, q: searchText, most: limit });
    const selectedKey = query.open ?? entries[0]?.key;
    const article = selectedKey
      ? await loadArticle({ project, shelf, key: selectedKey, q: searchText, most: limit })
      : undefined;
    const readerContent = () =>
      article
        ? articleView(article, searchText)
        : emptyState(
            iconName,
            "This entry no longer exists",
            "It was deleted. Choose another entry from the list.",
          );

    // Tab stops at one entry only, so that it soon reaches the text. The arrow keys reach the rest.
    const tabStop = entries.find(({ key }) => key === selectedKey) ?? entries[0];
    /** @param {Listing["entries"][number]} entry */
    const entryView = ({ key, title, byline, excerpt }) =>
      html`<a
        href=${linkWithQuery({ open: key })}
        aria-current=${key === selectedKey}
        tabindex=${key === tabStop?.key ? 0 : -1}
        data-item
        ><b class="truncate">${title}</b
        ><span class="excerpt"
          >${highlightText(excerpt ? withoutMarkdown(excerpt) : byline, searchText)}</span
        ></a
      >`;
    const more = moreRow(
      entries.length,
      total,
      linkWithQuery({ most: String(limit + ENTRIES_PER_PAGE) }),
    );
    const emptyMessage = searchText
      ? emptyState(
          "search",
          "Nothing matches",
          "An entry must contain every word of the search, in any order.",
        )
      : emptyState(iconName, `No ${shelf} yet`, purpose);
    // Keying the reader by its entry creates a new element, and so resets the scroll position,
    // when the user selects another entry.
    const reader = () =>
      repeat(
        [selectedKey],
        String,
        () => html`<div class="reader" tabindex="0">${readerContent()}</div>`,
      );
    const view = () =>
      html`<div class="page full">
        <header class="page-head">
          <h1 class="grow">${name}</h1>
          ${filterBox(`Search ${shelf}`, (text) => link(shelf, "", { q: text }))}
        </header>
        ${
          article || entries.length
            ? html`<div class="library">
                <nav aria-label=${name}>
                  ${repeat(entries, (entry) => entry.key, entryView)}${more}
                </nav>
                ${reader()}
              </div>`
            : emptyMessage
        }
      </div>`;
    return { title: article ? article.title : name, view, onArrival: scrollToFirstMatch };
  };
