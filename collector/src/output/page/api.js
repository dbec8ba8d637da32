// Fetches from the collector. A request gives either its data or an error whose message can be shown to the reader.

/** @import { ActorId, History, Incidents, Report, Tasks } from "./json.d.ts" */

// Requests time out, because a frozen collector accepts the connection and never answers.
const TIMEOUT_MS = 5000;
// A report with more actors than this would take the browser too long to read each second.
const MOST_ACTORS = "3000";

/** @param {string} url */
async function get(url) {
  let response;
  let text;
  try {
    response = await fetch(url, { cache: "no-store", signal: AbortSignal.timeout(TIMEOUT_MS) });
    text = await response.text();
  } catch {
    throw new Error("The collector is unreachable.");
  }
  if (!response.ok) {
    // Only a plain-text error is shown. The collector's errors are plain text, and a proxy's page of HTML would be
    // noise.
    const isPlain = response.headers.get("content-type")?.startsWith("text/plain");
    const reason = isPlain ? text.trim().slice(0, 200) : "";
    throw new Error(`The collector answers ${response.status}${reason && `: ${reason}`}.`);
  }
  try {
    return JSON.parse(text);
  } catch {
    throw new Error("The answer is not the collector's. If a proxy wants you to sign in, reload the page.");
  }
}

/**
 * On a crowded host the report holds only the worst actors, those that match the search, and those of the open actor's
 * process.
 * @param {string} search @param {ActorId} [actor] @returns {Promise<Report>}
 */
export async function fetchReport(search, actor) {
  const process = actor && { actor_system: actor.actor_system, process: actor.process };
  const report = await get(`api/report?${new URLSearchParams({ limit: MOST_ACTORS, search, ...process })}`);
  if (report?.version !== 1) throw new Error("This page cannot read the collector's report. Reload it.");
  return report;
}

/** @type {(actor?: ActorId) => Promise<History>} */
export const fetchHistory = (actor) => get(actor ? `api/history?${new URLSearchParams(actor)}` : "api/history");

/** @type {() => Promise<Tasks>} */
export const fetchTasks = () => get("api/tasks");

/** @type {() => Promise<Incidents>} */
export const fetchIncidents = () => get("api/incidents");
