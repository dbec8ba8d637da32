// Polls the collector, and hands what it says to the views that the URL asks for.

/** @import { History } from "./json.d.ts" */
/** @import { Model } from "./model.js" */
import { showActor } from "./actor.js";
import { fetchHistory, fetchReport } from "./api.js";
import { showCharts } from "./charts.js";
import { byId } from "./dom.js";
import { showWaits } from "./graph.js";
import { incidents, rootFinder } from "./incidents.js";
import { index, keyOf, processKey } from "./model.js";
import { showProblems } from "./problems.js";
import { linkedActor, OVERVIEW } from "./route.js";
import { showFreshness, showSummary } from "./status.js";
import { searchText, showTable } from "./table.js";

const INTERVAL_MS = 1000;

/** @type {Model | undefined} */
let model;
/** The history for the view that is open. @type {History | undefined} */
let past;
/** Why the last poll failed. @type {string | undefined} */
let failure;
let actor = linkedActor();
let isPaused = false;
/** Where the reader left the overview. @type {{focus: Element | null, scroll: number}} */
let bookmark = { focus: null, scroll: 0 };

function show() {
  if (model) showViews(model);
  showFreshness(model, failure, isPaused);
}

/** @param {Model} model */
function showViews(model) {
  const isEmpty = model.processes.length === 0;
  byId("empty").hidden = !isEmpty || actor !== undefined;
  byId("actors").hidden = isEmpty || actor !== undefined;
  byId("actor").hidden = actor === undefined;
  byId("history").hidden = isEmpty && !past?.series.length;

  const all = incidents(model);
  showSummary(model, all, actor);
  if (actor) {
    const rootOf = rootFinder(model);
    const concerns = [keyOf(rootOf(actor)), keyOf({ ...actor, pid: undefined }), processKey(actor)];
    const own = all.filter(({ subject }) => concerns.includes(keyOf(rootOf(subject))));
    showActor(model, actor);
    showProblems(model, own, actor);
  } else {
    showProblems(model, all);
    showTable(model);
  }
  showWaits(model, actor);
  showCharts(past, model.report.time, actor);
}

/** The history loads separately: it is far larger than what one step adds, and the first screen must not wait. */
async function loadHistory() {
  const asked = actor;
  // Only the request for the report shows a failure. Until this request succeeds, the charts keep their data.
  const loaded = await fetchHistory(asked).catch(() => undefined);
  if (!loaded || asked !== actor || (isPaused && past)) return;
  past = loaded;
  if (model) showCharts(past, model.report.time, actor);
}

async function loadReport() {
  try {
    const report = await fetchReport(searchText(), actor);
    if (isPaused && model) return;
    [model, failure] = [index(report), undefined];
  } catch (error) {
    failure = /** @type {Error} */ (error).message;
  }
  show();
}

/**
 * Repeats `load`, with one request at a time however slow the collector is.
 * @param {() => Promise<void>} load @param {number} intervalMs
 */
async function poll(load, intervalMs) {
  const start = performance.now();
  try {
    if (!isPaused) await load();
  } finally {
    setTimeout(() => poll(load, intervalMs), start + intervalMs - performance.now());
  }
}

addEventListener("hashchange", () => {
  if (!actor) bookmark = { focus: document.activeElement, scroll: scrollY };
  [actor, past] = [linkedActor(), undefined];
  show();
  const focus = actor ? byId("actor") : bookmark.focus;
  if (focus instanceof HTMLElement) focus.focus({ preventScroll: true });
  scrollTo(0, actor ? 0 : bookmark.scroll);
  loadHistory();
});
addEventListener("keydown", (event) => {
  if (event.key === "Escape" && actor && !event.defaultPrevented) location.hash = OVERVIEW;
});
addEventListener("resize", show);
byId("pause").addEventListener("click", () => {
  isPaused = !isPaused;
  show();
});

// The browser would restore the scroll before the view that it belongs to is back.
history.scrollRestoration = "manual";
poll(loadReport, INTERVAL_MS);
poll(loadHistory, 2 * INTERVAL_MS);
