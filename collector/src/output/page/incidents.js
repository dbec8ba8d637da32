// The timeline: every incident that the collector keeps, on one axis of time, each with a link to its record.

/** @import { Child } from "./dom.js" */
/** @import { Incident, Incidents } from "./json.d.ts" */
/** @import { Model } from "./model.js" */
import { byId, h, render } from "./dom.js";
import { count, moment, plural, time } from "./format.js";
import { name, place, printable, sentence } from "./names.js";
import { INCIDENTS, incidentLink, overviewLink, viewState } from "./route.js";

const SHOWN_IN_OVERVIEW = 5;
const SHOWN_AT_FIRST = 50;
/** The axis spans at least this many seconds. */
const LEAST_SPAN = 300;

/** The open ones first, and then the latest. The report's are newer than the list's. @param {Model} model @param {Incidents} [kept] */
export function allIncidents({ report }, kept) {
  const byId = new Map([...(kept?.incidents ?? []), ...(report.incidents ?? [])].map((it) => [it.id, it]));
  /** @param {Incident} incident */
  const recency = ({ ending, began, last_seen }) => (ending ? last_seen : report.time + began);
  return [...byId.values()].sort((a, b) => recency(b) - recency(a));
}

/** @param {Incident} incident */
export const isCrash = (incident) => incident.runbook === "ActorProcessLost";

/** The line of the panic that ended it, if the fault's own line is another. @param {Incident} incident */
export const panicBesideRoot = ({ panicked_at, root_place }) =>
  panicked_at && panicked_at !== root_place && h("code", {}, printable(panicked_at));

/** `4m 12s`, `3 times, the worst for 9s`, or nothing for a single crash. @param {Incident} incident */
export function howLong(incident) {
  const { began, last_seen } = incident.worst_occurrence;
  const lasted = last_seen - began < 1 ? "under 1s" : time(Math.floor(last_seen - began));
  if (incident.count <= 1) return isCrash(incident) ? "" : lasted;
  return `${count(incident.count)} times${isCrash(incident) ? "" : `, the worst for ${lasted}`}`;
}

/** Its title, with the names in it set apart. @param {Incident} incident */
export function titleOf({ title, actor_system = "", process = "", culprits }) {
  return sentence(title, new Map([actor_system, process, ...culprits].map((text) => [text, name(text)])));
}

/** @param {Incident[]} all @param {number} now @param {boolean} isOwnView @param {string} [failure] Why the list is not current. */
export function showIncidents(all, now, isOwnView, failure) {
  const showsAll = viewState.has("all", "incidents");
  const shown = all.slice(0, isOwnView ? (showsAll ? Infinity : SHOWN_AT_FIRST) : SHOWN_IN_OVERVIEW);
  const from = Math.min(now - LEAST_SPAN, ...shown.map((incident) => incident.began));
  const onclick = () => {
    viewState.toggle("all", "incidents");
    showIncidents(all, now, isOwnView, failure);
  };
  render(byId("incidents"), [
    isOwnView && h("a", { key: "back", href: overviewLink() }, "← Overview"),
    h(
      "div",
      { key: "heading", class: "heading" },
      h("h2", {}, "Incidents"),
      !isOwnView && all.length > shown.length && h("a", { href: INCIDENTS }, `All ${count(all.length)}`),
      shown.length > 0 && h("p", { class: "axis" }, h("span", {}, moment(from, now)), h("span", {}, "now")),
    ),
    failure &&
      h("p", { key: "failure", class: "notice" }, h("strong", {}, "The list is not current. "), printable(failure)),
    shown.length === 0 && !failure && h("p", { key: "none", class: "notice" }, "No incident has been recorded."),
    shown.length > 0 &&
      h(
        "ol",
        { key: "list", class: "panel timeline" },
        shown.map((incident) => row(incident, from, now)),
      ),
    isOwnView &&
      all.length > SHOWN_AT_FIRST &&
      h(
        "button",
        { key: "more", type: "button", "aria-expanded": showsAll, onclick },
        showsAll ? "Show only the latest" : `Show ${plural(all.length - shown.length, "older incident")}`,
      ),
  ]);
}

/** @param {Incident} incident @param {number} from @param {number} now @returns {Child} */
function row(incident, from, now) {
  const { id, ending, severity, began, root_place, alert_names, occurrences, actor_type } = incident;
  const panic = panicBesideRoot(incident);
  /** @param {number} seconds */
  const share = (seconds) => `${(Math.max(0, seconds / (now - from)) * 100).toFixed(2)}%`;
  const bars = occurrences.map((it) =>
    h("span", { style: { left: `min(${share(it.began - from)}, 100% - 3px)`, width: share(it.last_seen - it.began) } }),
  );
  const facts = [
    [moment(began, now)],
    howLong(incident) && [howLong(incident)],
    root_place && [h("code", {}, printable(root_place))],
    panic && ["then a panic at ", panic],
    actor_type !== undefined && place(incident),
    [alert_names.length > 0 ? `alerted: ${alert_names.join(", ")}` : "no alert"],
  ];
  return h(
    "li",
    { key: id, class: severity },
    h("span", { class: ending ? "badge ended" : "badge" }, ending ?? "open"),
    h(
      "div",
      {},
      h("a", { href: incidentLink(id) }, titleOf(incident)),
      h(
        "p",
        {},
        facts.map((fact) => fact && h("span", {}, fact)),
      ),
    ),
    h("div", { class: "lane", "aria-hidden": true }, bars),
  );
}
