// Polls the collector, and hands what it says to the views that the URL asks for.

/** @import { History, Incidents, Tasks } from "./json.d.ts" */
/** @import { Model } from "./model.js" */
import { showActor } from "./actor.js";
import { fetchHistory, fetchIncidents, fetchReport, fetchTasks } from "./api.js";
import { cards, concerns } from "./cards.js";
import { showCharts } from "./charts.js";
import { byId } from "./dom.js";
import { showWaits } from "./graph.js";
import { allIncidents, showIncidents } from "./incidents.js";
import { showLocks } from "./locks.js";
import { index } from "./model.js";
import { showProblems } from "./problems.js";
import { enterView, overviewLink, viewState } from "./route.js";
import { enterScroll, restoreScroll } from "./scroll.js";
import { showFreshness, showSummary } from "./status.js";
import { showTable } from "./table.js";
import { showTasks } from "./tasks.js";

const INTERVAL_MS = 1000;
/** A report that was asked for this long ago is not called live. */
const LIVE_FOR_MS = 3500;

/** @type {Model | undefined} */
let model;
let askedAt = 0;
/** Why the last poll failed. @type {string | undefined} */
let failure;
let view = enterView();
/** The history for the view that is open. @type {History | undefined} */
let past;
/** @type {Tasks | undefined} */
let tasks;
/** @type {Incidents | undefined} */
let kept;
/** @type {string | undefined} */
let keptFailure;
let isPaused = false;
/** Where the reader left the overview. @type {{focus: Element | null, scroll: number}} */
let bookmark = { focus: null, scroll: 0 };

function show() {
  byId("tasks").hidden = view.kind !== "tasks";
  if (model) showViews(model);
  showPulse();
  const rest = { overview: past && kept, actor: past, tasks, incidents: kept }[view.kind];
  restoreScroll(model !== undefined && rest !== undefined);
}

const showPulse = () => showFreshness(model, failure, isPaused, Date.now() - askedAt > LIVE_FOR_MS);

/** @param {Model} model */
function showViews(model) {
  const { kind, actor } = view;
  const [all, incidents] = [cards(model), allIncidents(model, kept)];
  const isEmpty = model.processes.length === 0;
  const [isOverview, isList] = [kind === "overview", kind === "tasks" || kind === "incidents"];
  const hasOnlyTasks = model.tasks !== undefined && model.processes.every((process) => !process.actor_types?.length);
  const hasPast = incidents.length > 0 || (kept === undefined && keptFailure === undefined);
  byId("empty").hidden = !isEmpty || !isOverview || hasPast;
  byId("incidents").hidden = kind !== "incidents" && !(isOverview && incidents.length > 0);
  byId("actors").hidden = isEmpty || hasOnlyTasks || !isOverview;
  byId("locks").hidden = model.tasks === undefined || !isOverview;
  byId("actor").hidden = actor === undefined;
  byId("history").hidden = isList || ((isEmpty || hasOnlyTasks) && !past?.series.length);

  showSummary(model, all, actor);
  showIncidents(incidents, model.report.time, kind === "incidents", kind === "incidents" ? keptFailure : undefined);
  if (isList) {
    byId("problems").hidden = true;
    byId("waits").hidden = true;
    return;
  }
  if (actor) {
    showActor(model, actor);
    showProblems(
      model,
      all.filter((card) => concerns(card, actor)),
      false,
    );
  } else {
    showProblems(model, all, !isEmpty || incidents.length > 0);
    showTable(model);
    showLocks(model);
  }
  showWaits(model, actor);
  showCharts(past, model.report.time, incidents, actor);
}

/** The history loads separately: it is far larger than what one step adds, and the first screen must not wait. */
async function loadHistory() {
  const asked = view;
  if (asked.kind === "tasks" || asked.kind === "incidents") return;
  // Only the request for the report shows a failure. Until this request succeeds, the charts keep their data.
  const loaded = await fetchHistory(asked.actor).catch(() => undefined);
  if (!loaded || asked !== view || (isPaused && past)) return;
  past = loaded;
  show();
}

/** The collector lists the tasks anew for each request, so they are asked for only while they are on screen. */
async function loadTasks() {
  if (view.kind !== "tasks") return;
  if (!tasks) showTasks(undefined, undefined);
  try {
    const loaded = await fetchTasks();
    if (isPaused && tasks) return;
    tasks = loaded;
    showTasks(tasks, undefined);
    show();
  } catch (error) {
    showTasks(tasks, /** @type {Error} */ (error).message);
  }
}

/** The report has the current incidents, so the whole list is needed less often. */
async function loadIncidents() {
  try {
    const loaded = await fetchIncidents();
    if (isPaused && kept) return;
    [kept, keptFailure] = [loaded, undefined];
  } catch (error) {
    keptFailure = /** @type {Error} */ (error).message;
  }
  show();
}

async function loadReport() {
  const start = Date.now();
  try {
    const report = await fetchReport(viewState.get("filter"), view.actor);
    if ((isPaused && model) || (start < askedAt && askedAt <= Date.now())) return;
    [model, failure, askedAt] = [index(report), undefined, start];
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
  if (view.kind === "overview") bookmark = { focus: document.activeElement, scroll: scrollY };
  [view, past, tasks] = [enterView(), undefined, undefined];
  enterScroll(view.kind === "overview" ? bookmark.scroll : 0);
  show();
  const focus = view.kind === "overview" ? bookmark.focus : byId(view.kind);
  if (focus instanceof HTMLElement) focus.focus({ preventScroll: true });
  loadHistory();
  loadTasks();
});
addEventListener("keydown", (event) => {
  if (event.key === "Escape" && view.kind !== "overview" && !event.defaultPrevented) location.hash = overviewLink();
});
addEventListener("resize", show);
byId("pause").addEventListener("click", () => {
  isPaused = !isPaused;
  // Nothing is known of the collector since the pause began.
  if (!isPaused) askedAt = 0;
  show();
  if (!isPaused) loadReport();
});

poll(loadReport, INTERVAL_MS);
poll(loadHistory, 2 * INTERVAL_MS);
poll(loadTasks, 2 * INTERVAL_MS);
poll(loadIncidents, 5 * INTERVAL_MS);
setInterval(showPulse, INTERVAL_MS);
