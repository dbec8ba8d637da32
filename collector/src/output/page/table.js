// The table of actors. It sorts and filters all of them, and draws one page, so its cost hardly grows with their number.

/** @import { Child } from "./dom.js" */
/** @import { Model, Row } from "./model.js" */
import { handlingCell, queueCell, stateCell } from "./cells.js";
import { byId, h, isInUse, render } from "./dom.js";
import { count, plural, rate, time } from "./format.js";
import { dwellOf, lengthOf } from "./model.js";
import { actorLink, label, place } from "./names.js";
import { viewState } from "./route.js";

/**
 * @typedef {object} Column
 * @property {string} title
 * @property {string} hint
 * @property {string} kind Its class.
 * @property {(row: Row) => string | number | undefined} value What it sorts by. Text ascends at first, and numbers descend.
 * @property {(row: Row) => Child | Child[]} cell
 */

const PAGE = 25;
const NATURAL = new Intl.Collator("en", { numeric: true });

/** @type {(title: string, hint: string, value: (row: Row) => number | undefined, format: typeof time) => Column} */
const figure = (title, hint, value, format) => ({
  title,
  hint,
  kind: "figure",
  value,
  cell: (row) => format(value(row)),
});

/** @type {Column[]} */
const COLUMNS = [
  { title: "Actor", hint: "Type and pid", kind: "who", value: ({ id }) => label(id), cell: ({ id }) => actorLink(id) },
  {
    title: "Process",
    hint: "Actor system and process",
    kind: "where",
    value: ({ id }) => `${id.actor_system}/${id.process}`,
    cell: ({ id }) => h("span", { class: "pair" }, place(id)),
  },
  {
    title: "State",
    hint: "Causes rank above the actors that wait on them",
    kind: "how",
    value: ({ state }) => state.rank,
    cell: ({ state }) => stateCell(state),
  },
  {
    title: "Queue",
    hint: "User messages waiting, and the capacity",
    kind: "queue",
    value: ({ actor }) => lengthOf(actor),
    cell: ({ actor }) => queueCell(actor),
  },
  figure("Oldest", "How long the oldest message has waited", (r) => r.actor.mailbox_oldest_message_age_seconds, time),
  figure("In/s", "Messages sent to it in a second", ({ actor }) => actor.enqueued_per_second, rate),
  figure("Out/s", "Messages that it takes in a second", ({ actor }) => actor.dequeued_per_second, rate),
  figure("p50", "Median dwell: the wait in the mailbox", ({ actor }) => dwellOf(actor).p50, time),
  figure("p95", "95th percentile of dwell", ({ actor }) => dwellOf(actor).p95, time),
  figure("p99", "99th percentile of dwell", ({ actor }) => dwellOf(actor).p99, time),
  {
    title: "Handling",
    hint: "The current message, and for how long",
    kind: "what",
    value: ({ actor }) => actor.handler_running_seconds,
    cell: ({ actor }) => handlingCell(actor),
  },
];

const table = /** @type {HTMLTableElement} */ (byId("table"));
const filter = /** @type {HTMLInputElement} */ (byId("filter"));
/** The keys of the matching rows, as last sorted. @type {string[]} */
let order = [];
let redraw = () => {};

/** The order that the link asks for. It names a column by its title. */
function chosenSort() {
  const column = COLUMNS.find(({ title }) => title === viewState.get("sort")) ?? COLUMNS[2];
  return { column, ascends: viewState.get("order") === "ascending" };
}

filter.addEventListener("input", () => {
  viewState.set({ filter: filter.value, page: "" });
  redraw();
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target === filter) return;
  filter.focus();
  if (document.activeElement === filter) event.preventDefault();
});

table.addEventListener("keydown", (event) => {
  const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
  if (!step || event.altKey || event.metaKey) return;
  const links = [...table.querySelectorAll("a")];
  const next = links[links.indexOf(/** @type {HTMLAnchorElement} */ (event.target)) + step];
  next?.focus();
  if (next) event.preventDefault();
});

/** @param {Model} model @param {boolean} [mustSort] The reader has asked for another order. */
export function showTable(model, mustSort = false) {
  redraw = () => showTable(model, true);
  if (filter.value !== viewState.get("filter")) filter.value = viewState.get("filter");
  // A row must not move to another page while someone is on it.
  const isHeld = !mustSort && table.tBodies.length > 0 && isInUse(table.tBodies[0]);
  const matching = matches(model);
  const places = new Map(isHeld ? order.map((key, nth) => [key, nth]) : []);
  const rows = isHeld
    ? matching.sort((a, b) => (places.get(a.key) ?? order.length) - (places.get(b.key) ?? order.length))
    : sorted(matching);
  order = rows.map((row) => row.key);
  const pages = Math.max(1, Math.ceil(rows.length / PAGE));
  const page = Math.min(Math.max(1, Number.parseInt(viewState.get("page"), 10) || 1), pages) - 1;
  const shown = rows.slice(page * PAGE, (page + 1) * PAGE);

  const columns = COLUMNS.filter((column) => column.kind !== "where" || model.processes.length > 1);
  /** @type {(row: Row, column: Column) => Child} */
  const cell = (row, { title, kind, cell }) =>
    h(kind === "who" ? "th" : "td", { key: title, class: kind, scope: kind === "who" ? "row" : undefined }, cell(row));
  /** @param {Row} row */
  const line = (row) => h("tr", { key: row.key }, ...columns.map((column) => cell(row, column)));
  const nothing = model.rows.size > 0 ? "No listed actor matches the filter." : "No actor is listed yet.";
  render(table, [
    h("thead", {}, h("tr", {}, columns.map(heading))),
    h(
      "tbody",
      {},
      shown.map(line),
      rows.length === 0 && h("tr", {}, h("td", { class: "nothing", colspan: columns.length }, nothing)),
    ),
  ]);
  render(byId("listed"), countsText(model, rows.length));

  const range = `${count(page * PAGE + 1)}–${count(page * PAGE + shown.length)} of ${count(rows.length)}`;
  byId("pager").hidden = pages === 1;
  render(byId("pager"), [
    isHeld && h("span", {}, "The order is held while you are on a row."),
    turn("Previous", page - 1, pages),
    h("span", {}, range),
    turn("Next", page + 1, pages),
  ]);
}

/** The rows that have every word of the filter. @param {Model} model */
function matches(model) {
  const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
  return [...model.rows.values()].filter(({ id, state, actor }) => {
    const text = `${id.actor_system}/${id.process} ${label(id)} ${state.word} ${actor.message_type ?? ""}`;
    return words.every((word) => text.toLowerCase().includes(word));
  });
}

/** What is not measured goes last, whichever the direction. @param {Row[]} rows */
function sorted(rows) {
  const sort = chosenSort();
  // The lengths of healthy queues are ignored, because they fluctuate and would shuffle the rows every second.
  /** @param {Row} row */
  const backlog = ({ state, actor }) => (state.tone === "calm" ? 0 : (lengthOf(actor) ?? 0));
  const entries = rows.map((row) => ({ row, value: sort.column.value(row), name: label(row.id) }));
  entries.sort((a, b) => {
    const absence = Number(a.value === undefined) - Number(b.value === undefined);
    const rise =
      typeof a.value === "string" ? NATURAL.compare(a.value, `${b.value}`) : Number(a.value) - Number(b.value);
    return (
      absence || (sort.ascends ? rise : -rise) || backlog(b.row) - backlog(a.row) || NATURAL.compare(a.name, b.name)
    );
  });
  return entries.map((entry) => entry.row);
}

/** @param {Column} column */
function heading(column) {
  const sort = chosenSort();
  const isSorted = sort.column === column;
  const onclick = () => {
    const ascends = isSorted ? !sort.ascends : ["who", "where"].includes(column.kind);
    viewState.set({ sort: column.title, order: ascends ? "ascending" : "", page: "" });
    redraw();
  };
  const direction = sort.ascends ? "ascending" : "descending";
  return h(
    "th",
    { key: column.title, class: column.kind, scope: "col", "aria-sort": isSorted ? direction : undefined },
    h("button", { type: "button", title: column.hint, onclick }, column.title),
  );
}

/**
 * A paging button. It is never `disabled`, because that would drop the focus.
 * @param {string} text @param {number} to @param {number} pages
 */
function turn(text, to, pages) {
  const exists = to >= 0 && to < pages;
  const onclick = () => {
    if (exists) viewState.set({ page: to > 0 ? `${to + 1}` : "" });
    redraw();
  };
  return h("button", { type: "button", "aria-disabled": !exists, onclick }, text);
}

/** @param {Model} model @param {number} matching @returns {Child[]} */
function countsText({ rows, mailboxes, leftOut, processes }, matching) {
  const unlisted = mailboxes - rows.size - leftOut;
  const untracked = processes.reduce((sum, process) => sum + (process.untracked_mailboxes ?? 0), 0);
  return [
    filter.value.trim() && `${plural(matching, "match", "matches")} of `,
    `${count(rows.size + leftOut)} listed.`,
    leftOut > 0 && ` The table has ${count(rows.size)} of them, the worst first; the filter reaches the others.`,
    unlisted > 0 && ` ${plural(unlisted, "more mailbox is", "more mailboxes are")} not listed: `,
    unlisted > 0 && h("code", {}, "actorscope dump"),
    unlisted > 0 && " reaches any.",
    untracked > 0 && ` ${plural(untracked, "mailbox is", "mailboxes are")} not measured at all.`,
  ];
}
