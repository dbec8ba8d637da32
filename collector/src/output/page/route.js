// A view's link holds all that the reader has chosen in it, so a copy or a reload shows the same.
//
// An actor is at `#/shop/web-1/payments/p-3`, the tasks at `#/tasks`, and the incidents at `#/incidents`. Any other
// fragment is the overview. The choices follow as a query: `#/?filter=pay&sort=Queue`.

/** @import { ActorId } from "./json.d.ts" */

const OVERVIEW = "#/";
export const TASKS = "#/tasks";
export const INCIDENTS = "#/incidents";
/** Browsers limit how often the link may be replaced. */
const WRITE_AFTER_MS = 150;

const path = () => location.hash.split("?")[0];
const choicesInLink = () => new URLSearchParams(location.hash.slice(path().length + 1));

let choices = choicesInLink();
let lastOverview = OVERVIEW;
let writing = 0;

/** @param {ActorId} id */
export const linkTo = (id) =>
  OVERVIEW + [id.actor_system, id.process, id.actor_type, id.pid].map(encodeURIComponent).join("/");

/** A record is a page of its own, which outlasts the process that it is about. @param {string} id */
export const incidentLink = (id) => `incidents/${encodeURIComponent(id)}`;

/** The overview as the reader left it. */
export const overviewLink = () => lastOverview;

/** @typedef {{kind: "overview" | "tasks" | "incidents" | "actor", actor?: ActorId}} View */

/** Reads the link anew. @returns {View} */
export function enterView() {
  clearTimeout(writing);
  choices = choicesInLink();
  const actor = linkedActor();
  const kind = actor ? "actor" : path() === TASKS ? "tasks" : path() === INCIDENTS ? "incidents" : "overview";
  if (kind === "overview") lastOverview = withChoices(OVERVIEW);
  return { kind, actor };
}

/** @returns {ActorId | undefined} */
function linkedActor() {
  const parts = path().split("/").slice(1);
  if (parts.length !== 4) return undefined;
  try {
    const [actor_system, process, actor_type, pid] = parts.map(decodeURIComponent);
    return { actor_system, process, actor_type, pid };
  } catch {
    // A link that was cut off in the middle of an escape.
    return undefined;
  }
}

/** @param {string} path */
const withChoices = (path) => (choices.size > 0 ? `${path}?${choices}` : path);

/** Choices make no new entry in the browser's history. */
function write() {
  const isOverview = !linkedActor() && ![TASKS, INCIDENTS].includes(path());
  const link = withChoices(isOverview ? OVERVIEW : path());
  if (isOverview) lastOverview = link;
  clearTimeout(writing);
  try {
    history.replaceState(history.state, "", link);
  } catch {
    writing = setTimeout(write, WRITE_AFTER_MS);
  }
}

/** What the reader has chosen in the view that is open. */
export const viewState = {
  /** @param {string} key */
  get: (key) => choices.get(key) ?? "",
  /** An empty value is left out of the link. @param {Record<string, string>} values */
  set(values) {
    for (const [key, value] of Object.entries(values)) {
      if (value) choices.set(key, value);
      else choices.delete(key);
    }
    write();
  },
  /** @type {(key: string, value: string) => boolean} */
  has: (key, value) => choices.getAll(key).includes(value),
  /** @type {(key: string, value: string) => void} */
  toggle(key, value) {
    if (viewState.has(key, value)) choices.delete(key, value);
    else choices.append(key, value);
    write();
  },
};
