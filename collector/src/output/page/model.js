// A report, indexed for the views: each actor by its key, with its state in a word.

/** @import { Actor, ActorId, Process, Report, Subject, Wait } from "./json.d.ts" */

/**
 * @typedef {{word: string, tone: "critical" | "warning" | "calm" | "ended", rank: number}} State
 * @typedef {{key: string, id: ActorId, actor: Actor, process: Process, state: State}} Row
 * @typedef {{actor: ActorId, on: ActorId, root: ActorId, for: Wait["for"], deadlocked: boolean}} Edge
 * @typedef {object} Model
 * @property {Report} report
 * @property {Process[]} processes Without those that have a successor.
 * @property {Map<string, Row>} rows The listed actors.
 * @property {Map<string, Edge>} edges By the actor that waits.
 * @property {number} mailboxes Listed or not.
 */

/** @param {Subject} subject */
export const keyOf = ({ actor_system, process, actor_type, pid }) =>
  JSON.stringify([actor_system, process, actor_type, pid]);

/** The key of the subject's process. @param {Subject} subject */
export const processKey = ({ actor_system, process }) => keyOf({ actor_system, process });

/** @param {Actor} actor */
export const lengthOf = (actor) => actor.mailbox_queue_length?.user;

/** @param {Actor} actor */
export const dwellOf = (actor) => actor.mailbox_queue_dwell_percentile_seconds?.user ?? {};

/** What a problem or an alert of each name says of its actor. */
const TROUBLES = new Map([
  ["MailboxBacklog", "Backlog"],
  ["MailboxNearlyFull", "Nearly full"],
  ["MailboxDwellHigh", "Slow"],
]);

/** @param {Report} report @returns {Model} */
export function index(report) {
  /** @type {Map<string, Process>} */
  const latest = new Map();
  /** @param {Process} process */
  const recency = (process) => (process.status === "running" ? Infinity : process.last_seen);
  for (const process of report.processes) {
    const rival = latest.get(processKey(process));
    if (!rival || recency(process) > recency(rival)) latest.set(processKey(process), process);
  }

  /** @type {Map<string, State>} */
  const troubles = new Map();
  const alerts = report.alerts.map(({ labels, name, severity }) => ({ ...labels, runbook: name, severity }));
  for (const trouble of [...report.problems, ...alerts]) {
    const [word, rank] = [TROUBLES.get(trouble.runbook ?? ""), trouble.severity === "critical" ? 4 : 3];
    if (word && rank > (troubles.get(keyOf(trouble))?.rank ?? 0)) {
      troubles.set(keyOf(trouble), { word, tone: trouble.severity, rank });
    }
  }

  /** @type {Model} */
  const model = { report, processes: [...latest.values()], rows: new Map(), edges: new Map(), mailboxes: 0 };
  for (const process of model.processes) {
    const home = { actor_system: process.actor_system, process: process.process };
    for (const wait of process.waits ?? []) {
      const [actor, on, root] = [wait.actor, wait.on, wait.root].map((name) => ({ ...home, ...name }));
      model.edges.set(keyOf(actor), { ...wait, actor, on, root });
    }
    for (const { actor_type, mailboxes = 0, actors = [] } of process.actor_types ?? []) {
      model.mailboxes += Math.max(mailboxes, actors.length);
      for (const actor of actors) {
        const id = { ...home, actor_type, pid: actor.pid };
        const key = keyOf(id);
        const state = stateOf(actor, process, model.edges.get(key), troubles.get(key));
        model.rows.set(key, { key, id, actor, process, state });
      }
    }
  }
  return model;
}

/** A cause outranks its victims. @type {(actor: Actor, process: Process, edge?: Edge, trouble?: State) => State} */
function stateOf(actor, process, edge, trouble) {
  const cause = actor.stall_info?.cause;
  if (process.status === "crashed") return { word: "Crashed", tone: "ended", rank: 1 };
  if (process.status !== "running") return { word: "Exited", tone: "ended", rank: -1 };
  if (cause === "deadlock" || edge?.deadlocked) return { word: "Deadlocked", tone: "critical", rank: 8 };
  if (cause === "waiting_on_actor" || edge) return { word: "Waiting", tone: "warning", rank: 2 };
  if (actor.mailbox_suspension_state) return { word: "Suspended", tone: "warning", rank: 6 };
  if (cause && lengthOf(actor)) return { word: "Stalled", tone: "critical", rank: 7 };
  if (cause) return { word: "Stuck", tone: "warning", rank: 5 };
  return trouble ?? { word: "OK", tone: "calm", rank: 0 };
}
