// Asks the collector. A request ends in its data or in an error whose message is fit to show.

/** @import { ActorId, History, Report } from "./json.d.ts" */

// A frozen collector accepts the connection and never answers.
const PATIENCE_MS = 5000;
// More would take the browser too long to read each second.
const MOST_ACTORS = "3000";

/** @param {string} url */
async function get(url) {
  let response;
  let text;
  try {
    response = await fetch(url, { cache: "no-store", signal: AbortSignal.timeout(PATIENCE_MS) });
    text = await response.text();
  } catch {
    throw new Error("The collector is unreachable.");
  }
  if (!response.ok) {
    // The collector explains itself in plain text. A proxy's page of HTML would be noise.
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
