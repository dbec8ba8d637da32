// The first screen: which actor, since when, why, and what to read. A card says what is true now, so that of an incident
// which has ended is in the past tense.

/** @import { Card } from "./cards.js" */
/** @import { Child } from "./dom.js" */
/** @import { ActorId, Alert, Incident, Problem } from "./json.d.ts" */
/** @import { Model } from "./model.js" */
import { byId, h, render } from "./dom.js";
import { moment, plural, since } from "./format.js";
import { stepList } from "./frames.js";
import { howLong, isCrash, panicBesideRoot, titleOf } from "./incidents.js";
import { keyOf, processKey } from "./model.js";
import { actorLink, firstClause, label, name, place, printable, sentence } from "./names.js";
import { incidentLink, viewState } from "./route.js";

const SHOWN_AT_FIRST = 4;
const MOST_OTHER_PROBLEMS = 4;
const CAUSES = new Map([
  ["handler", "Its handler has not returned"],
  ["waiting_on_actor", "It waits on another actor"],
  ["deadlock", "A cycle of waits leads back to it"],
  ["recurring_deadlock", "A cycle of waits forms again after each timeout"],
  ["permits_held", "Every permit is reserved and held"],
  ["pool_empty", "What was taken from the pool has not come back"],
  ["consumer_gone", "Its consumer panicked, returned or was stopped"],
  ["suspended", "Its mailbox is suspended"],
  ["not_scheduled", "It is ready, but no worker runs it"],
  ["waiting_on_lock", "It waits for a lock or a permit"],
  ["waiting_on_task", "It waits for another task to end"],
  ["io", "A task waits for I/O"],
  ["awaiting", "A task is in an await that has not ended"],
  ["lost_wake_up", "A future stored no waker, so nothing can wake its task"],
  ["not_receiving", "Its consumer runs, and does not receive"],
  ["blocked_thread", "A poll has not returned, and blocks its thread"],
  ["executor_stopped", "The executor has stopped running tasks"],
  ["futurelock", "The lock went to a future that is no longer polled"],
  ["permits_forgotten", "Its permits were forgotten"],
  ["guard_leaked", "Its holder ended without releasing it"],
  ["holder_busy", "Its holder is still running"],
  ["lagging", "A receiver reads too slowly, or has stopped"],
  ["reply_kept", "It is not stalled, and has put the reply by or passed it on"],
  ["unknown", "Its consumer has stopped receiving"],
]);

const section = byId("problems");

/** @param {Model} model @param {Card[]} cards @param {boolean} tellsAllClear Whether to say so if nothing is wrong now. */
export function showProblems(model, cards, tellsAllClear) {
  const showsAll = viewState.has("all", "problems");
  const shown = showsAll ? cards : cards.slice(0, SHOWN_AT_FIRST);
  const onclick = () => {
    viewState.toggle("all", "problems");
    showProblems(model, cards, tellsAllClear);
  };
  section.hidden = cards.length === 0 && !tellsAllClear;
  render(section, [
    cards.length === 0 && allClear(model),
    ...shown.map((card) => (card.incident?.ending ? endedCard(model, card, card.incident) : openCard(model, card))),
    cards.length > SHOWN_AT_FIRST &&
      h(
        "button",
        { key: "more", type: "button", "aria-expanded": showsAll, onclick },
        showsAll ? "Show only the worst" : `Show ${cards.length - shown.length} more`,
      ),
  ]);
}

/** @param {Model} model */
function allClear(model) {
  const isWatching = model.processes.some((process) => process.status === "running");
  const orStuck = model.tasks === undefined ? "" : "no lock or thread is stuck, ";
  const [tone, title, text] = isWatching
    ? ["calm", "No problems now", `No actor is stalled or behind, ${orStuck}and no alert is firing.`]
    : ["ended", "No process is running", model.processes.length > 0 && "Actors are shown as they were last seen."];
  return h("div", { key: "clear", class: `card clear ${tone}` }, h("h2", {}, title), h("p", {}, text));
}

/** @type {(term: string, ...value: (Child | Child[])[]) => Child} */
const fact = (term, ...value) => h("div", { key: term }, h("dt", {}, term), h("dd", {}, ...value));

/** @param {Model} model @param {Alert[]} alerts */
function alertList({ report }, alerts) {
  const byName = [...Map.groupBy(alerts, (alert) => alert.name).values()];
  return h(
    "ul",
    {},
    byName.map((alike) => alertLine(alike, report.time)),
  );
}

/** @param {Model} model @param {Problem[]} problems */
function problemList(model, problems) {
  const line = (/** @type {Problem} */ problem) => h("li", {}, sentence(problem.text, namesIn(model, problem)));
  const more = problems.length - MOST_OTHER_PROBLEMS;
  return h("ul", {}, problems.slice(0, MOST_OTHER_PROBLEMS).map(line), more > 0 && h("li", {}, `and ${more} more`));
}

/** @param {Model} model @param {Card} card */
function openCard(model, { key, incident, problems: [problem, ...others], alerts, tone }) {
  const alert = alerts.find((alert) => !alert.recovered);
  const subject = problem ?? incident ?? alerts[0].labels;
  const chain = problem?.chain;
  // A dead process's chain does not say why it died, and the words for an unknown cause fit only a mailbox.
  const ofChain = subject.actor_type !== undefined && chain?.cause !== "unknown" ? chain?.cause : undefined;
  const cause = problem && (model.rows.get(keyOf(problem))?.actor.stall_info?.cause ?? ofChain);
  const runbook = problem?.runbook ?? incident?.runbook ?? alerts[0].name;
  const told = problem ?? (alert && { ...alert.labels, severity: alert.severity, text: alert.summary });
  const [headline, detail] = told
    ? firstClause(sentence(told.text, namesIn(model, told)))
    : incident
      ? [titleOf(incident), ["It does not show at the moment. If that lasts, the incident has ended."]]
      : [[`${runbook} has ended`], ["The alert resolves once that has lasted."]];
  const began = incident?.occurrences.at(-1)?.began;
  return h(
    "article",
    { key, class: `card ${tone}` },
    h("span", { class: "badge" }, tone === "ended" ? "recovered" : tone),
    h("div", { class: "told" }, h("h2", {}, headline), detail.length > 0 && h("p", {}, detail)),
    h("a", { class: "runbook", href: runbookUrl(runbook) }, `Runbook: ${runbook}`),
    chain && stepList(chain.steps),
    h(
      "dl",
      {},
      cause && fact("Cause", h("span", { "data-cause": cause }, CAUSES.get(cause) ?? cause)),
      chain?.root_place && fact("Root", h("code", {}, printable(chain.root_place))),
      began !== undefined && fact("Since", since(began, model.report.time)),
      subject.process !== undefined && fact("Process", place(subject)),
      fact("Firing", alerts.length > 0 ? alertList(model, alerts) : "No alert"),
      incident &&
        fact(
          "Incident",
          h("a", { href: incidentLink(incident.id) }, incident.count > 1 ? howLong(incident) : "Its record"),
        ),
      others.length > 0 && fact("Also", problemList(model, others)),
    ),
  );
}

/** Its links lead to its record, since its actors may be gone or be another process's. @param {Model} model @param {Card} card @param {Incident} incident */
function endedCard(model, { key, problems, alerts, tone }, incident) {
  const { id, ending, why, root_place, began, victims, victim_count, culprits } = incident;
  const [now, href, panic] = [model.report.time, incidentLink(id), panicBesideRoot(incident)];
  const names = (/** @type {string[]} */ all) => all.slice(0, 3).flatMap((it, nth) => [nth > 0 && ", ", name(it)]);
  const others = victim_count - Math.min(victims.length, 3);
  const leftovers = problems.filter((problem) => problem.runbook !== "ActorProcessLost");
  return h(
    "article",
    { key, class: `card ${tone}` },
    h("span", { class: "badge" }, ending),
    h("div", { class: "told" }, h("h2", {}, h("a", { href }, titleOf(incident))), h("p", {}, outcome(incident, now))),
    h("a", { class: "runbook", href }, "What happened"),
    h(
      "dl",
      {},
      isCrash(incident) && culprits.length > 0 && fact("In a handler", names(culprits)),
      incident.locks.length > 0 && fact("Lock", names(incident.locks)),
      why && fact("Cause", why),
      root_place && fact("Root", h("code", {}, printable(root_place))),
      panic && fact("Panicked at", panic),
      (!isCrash(incident) || incident.count > 1) && fact("Began", since(began, now)),
      howLong(incident) && fact(incident.count > 1 ? "Happened" : "Lasted", howLong(incident)),
      victim_count > 0 &&
        fact("Victims", names(victims), others > 0 && (victims.length > 0 ? ` and ${others} more` : `${others}`)),
      fact("Process", place(incident)),
      alerts.length > 0 && fact(tone === "ended" ? "Yet to resolve" : "Firing", alertList(model, alerts)),
      tone !== "ended" && fact("Runbook", h("a", { href: runbookUrl("ActorProcessLost") }, "ActorProcessLost")),
      leftovers.length > 0 && fact("Left behind", problemList(model, leftovers)),
    ),
  );
}

/** @param {Incident} incident @param {number} now */
function outcome(incident, now) {
  const at = since(incident.last_seen, now);
  const died = isCrash(incident) ? `It was last seen alive at ${at}` : `Its process died without a clean exit at ${at}`;
  if (incident.crashed) return incident.ending === "replaced" ? `${died}, and was replaced.` : `${died}.`;
  if (incident.ending === "recovered") return `It recovered at ${at}.`;
  if (incident.ending === "exited") return `Its process exited at ${at}.`;
  return `It was last seen at ${at}, and its process ${incident.ending === "replaced" ? "was replaced" : "is gone"}.`;
}

/** @param {string} runbook */
const runbookUrl = (runbook) => `runbooks/${encodeURIComponent(runbook)}`;

/**
 * The runbook that `alerts.runbook_base_url` points at, unless that is a collector's. A collector's own idea of its
 * address is no use through a proxy or a forwarded port, so those links are relative.
 * @param {Alert} alert
 */
const teamRunbook = ({ name, runbook_url: url }) =>
  /^https?:\/\//.test(url) && !new RegExp(`^http://[^/]+/runbooks/${name}$`).test(url) ? url : undefined;

/** Alerts of one name. @param {Alert[]} alerts @param {number} now */
function alertLine(alerts, now) {
  const actors = new Set(alerts.map((alert) => keyOf(alert.labels)));
  const who = [...new Set(alerts.map((alert) => label(alert.labels)))].slice(0, 20).join("\n");
  const what = alerts.every((alert) => alert.labels.pid !== undefined) ? "actor" : "name";
  const theirs = teamRunbook(alerts[0]);
  return h(
    "li",
    { key: alerts[0].name },
    h("a", { href: runbookUrl(alerts[0].name) }, alerts[0].name),
    actors.size > 1 && h("span", { title: who }, ` on ${plural(actors.size, what)}`),
    ` from ${moment(Math.min(...alerts.map((alert) => alert.since)), now)}`,
    theirs && [" · ", h("a", { href: theirs, rel: "noreferrer" }, "your team's runbook")],
  );
}

/** The names that the problem's sentence may hold. @param {Model} model @param {Problem} subject */
function namesIn(model, subject) {
  const { actor_system = "", process = "", actor_type = "", pid, text } = subject;
  const plain = [actor_system, process, `${actor_system}/${process}`, actor_type];
  /** @type {Map<string, Child>} */
  const names = new Map(plain.map((text) => [text, name(text)]));
  /** @param {ActorId} id */
  const add = (id) => {
    const message = model.rows.get(keyOf(id))?.actor.message_type;
    if (message) names.set(message, name(message));
    names.set(label(id), actorLink(id));
  };
  let id = pid === undefined ? undefined : { actor_system, process, actor_type, pid };
  for (; id && !names.has(label(id)); id = model.edges.get(keyOf(id))?.on) add(id);
  // A crash is about a process, and names the actors that were busy. A successor's actors are not those.
  if (subject.actor_type === undefined) {
    for (const { id, process: home } of model.rows.values()) {
      const isDead = home.status !== "running" && processKey(id) === processKey(subject);
      if (isDead && text.includes(label(id))) add(id);
    }
  }
  return names;
}
