// Sorts a report's problems and alerts into cards, so that one fault is told once. The collector has said which incident
// each belongs to. What belongs to none, such as a burst that has not alerted, gets a card of its own.

/** @import { ActorId, Alert, Incident, Problem, Severity } from "./json.d.ts" */
/** @import { Model } from "./model.js" */
import { keyOf, processKey } from "./model.js";
import { label } from "./names.js";

/**
 * @typedef {object} Card
 * @property {string} key
 * @property {Incident} [incident]
 * @property {Problem[]} problems What is wrong now, the worst first.
 * @property {Alert[]} alerts
 * @property {Severity | "ended"} tone
 */

/** The worst first, and then those that have ended, the latest first. @param {Model} model @returns {Card[]} */
export function cards({ report }) {
  /** @type {Map<string, Card>} */
  const all = new Map();
  const incidents = new Map((report.incidents ?? []).map((incident) => [incident.id, incident]));
  /** @param {string | undefined} id @param {string} ownKey */
  const cardOf = (id, ownKey) => {
    const incident = id === undefined ? undefined : incidents.get(id);
    const key = incident?.id ?? ownKey;
    const card = all.get(key) ?? { key, incident, problems: [], alerts: [], tone: "ended" };
    all.set(key, card);
    return card;
  };
  for (const problem of report.problems) {
    cardOf(problem.incident, problem.runbook + keyOf(problem) + (problem.reason ?? "")).problems.push(problem);
  }
  for (const alert of report.alerts) {
    cardOf(alert.incident, alert.name + keyOf(alert.labels) + (alert.labels.reason ?? "")).alerts.push(alert);
  }
  // A short stall that is over needs no card. The timeline has it.
  for (const { id, ending, alert_names } of incidents.values()) {
    if (ending !== "recovered" || alert_names.length > 0) cardOf(id, id);
  }
  for (const card of all.values()) card.tone = toneOf(card);
  /** @param {Card} card */
  const urgency = ({ tone }) => ["ended", "warning", "critical"].indexOf(tone);
  /** @param {Card} card */
  const recency = ({ tone, incident }) => (tone === "ended" ? (incident?.last_seen ?? 0) : 0);
  return [...all.values()].sort((a, b) => urgency(b) - urgency(a) || recency(b) - recency(a));
}

/** @param {Card} card @returns {Card["tone"]} */
function toneOf({ incident, problems, alerts }) {
  // What an incident leaves behind is no new trouble, unless its process is dead and has no successor.
  if (incident?.ending) return problems.some((it) => it.severity === "critical") ? "critical" : "ended";
  const current = [...problems, ...alerts.filter((alert) => !alert.recovered)];
  if (current.length === 0) return incident ? "warning" : "ended";
  return current.some((it) => it.severity === "critical") ? "critical" : "warning";
}

/** Whether the card is about the actor, its type, its whole process, or a fault that held it up. @param {Card} card @param {ActorId} actor */
export function concerns({ incident, problems, alerts }, actor) {
  const keys = [keyOf(actor), keyOf({ ...actor, pid: undefined }), processKey(actor)];
  const subjects = [...problems, ...alerts.map((alert) => alert.labels), ...(incident ? [incident] : [])];
  const named =
    incident && processKey(incident) === processKey(actor) ? [...incident.culprits, ...incident.victims] : [];
  return subjects.some((subject) => keys.includes(keyOf(subject))) || named.includes(label(actor));
}
