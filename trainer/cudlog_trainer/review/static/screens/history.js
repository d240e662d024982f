// The corrections of the herd, or of one day, with undo and redo.

import { getJson, postJson } from "../api.js";
import { create, createButton, createEmptyState, createTable, showError } from "../dom.js";
import { formatRoute, formatSpanRoute } from "../routes.js";

const MAX_LISTED_COUNT = 50;

function createDescription(item) {
  const text = create(item.is_undone ? "s" : "span", {}, item.description);
  if (!item.animal || !item.has_data) return text;
  return create("a", { href: formatSpanRoute(item.animal, item.start_s, item.end_s) }, text);
}

function describeState(item) {
  if (item.is_undone) return `Undone by ${item.undone_by}`;
  return item.has_data ? "In effect" : "Its data is withdrawn or undated";
}

/** `onClick` receives "undo" or "redo". */
function createUndoButton(item, onClick) {
  if (item.is_undone && item.action === "close_alert") return undefined;
  const [label, action] = item.is_undone ? ["Redo", "redo"] : ["Undo", "undo"];
  return createButton(label, () => onClick(action), { ariaLabel: `${label}: ${item.description}` });
}

export function createHistoryList(editor) {
  const { corrections } = editor.state.day;
  const createItem = (item) => {
    const details = [item.author, item.created, item.is_undone && describeState(item)];
    return create(
      "li",
      {},
      create(
        "div",
        {},
        createDescription(item),
        create("small", {}, details.filter(Boolean).join(" · ")),
      ),
      createUndoButton(item, (action) => editor[action](item.id)),
    );
  };
  return [
    create("h2", {}, "Corrections of this day"),
    corrections.length
      ? create("ul.list", {}, corrections.slice(0, MAX_LISTED_COUNT).map(createItem))
      : create("p.muted", {}, "None. A correction never changes the raw data, and can be undone."),
    corrections.length > MAX_LISTED_COUNT &&
      create("a", { href: formatRoute("history") }, "Older corrections"),
  ];
}

export async function createHistoryScreen({ parameters, reload }) {
  const page = Number(parameters.page ?? 1);
  const { corrections, has_more } = await getJson("corrections", { page });
  if (!corrections.length) {
    const text =
      "Select a bout, a movement or a span on the timeline to correct it. Each correction appears here.";
    return createEmptyState("No corrections yet", create("p", {}, text));
  }
  const rows = corrections.map((item) => [
    item.animal,
    item.start,
    createDescription(item),
    item.author,
    item.created,
    describeState(item),
    createUndoButton(item, (action) =>
      postJson(`corrections/${item.id}/${action}`).catch(showError).then(reload),
    ),
  ]);
  const createPageLink = (label, number) =>
    create("a", { href: formatRoute("history", { page: number }) }, label);
  return create(
    "div.page.stack",
    {},
    create("h1", {}, "Corrections"),
    create("p.muted", {}, "Those in effect apply to every summary, report, alert and export."),
    create(
      "div.card",
      {},
      createTable(["Animal", "Time", "Correction", "Author", "Made", "State", ""], rows),
    ),
    create(
      "div.row",
      {},
      page > 1 && createPageLink("Newer", page - 1),
      has_more && createPageLink("Older", page + 1),
    ),
  );
}
