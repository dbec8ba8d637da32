// The head of one actor's view: its values, or why there are none.

/** @import { Child } from "./dom.js" */
/** @import { Actor, ActorId, ActorType } from "./json.d.ts" */
/** @import { Model } from "./model.js" */
import { handlingCell, queueCell, stateCell } from "./cells.js";
import { byId, h, render } from "./dom.js";
import { ABSENT, count, plural, rate, since, time } from "./format.js";
import { dwellOf, keyOf, processKey } from "./model.js";
import { actorName, place } from "./names.js";
import { overviewLink } from "./route.js";

/** @param {Model} model @param {ActorId} id */
export function showActor(model, id) {
  const row = model.rows.get(keyOf(id));
  const absence = whyAbsent(model, id);
  render(byId("actor"), [
    h("a", { href: overviewLink() }, "← All actors"),
    h(
      "div",
      { class: "heading" },
      h("h2", {}, actorName(id)),
      row && stateCell(row.state),
      h("p", {}, "in ", place(id)),
    ),
    absence && h("p", { class: "notice" }, h("strong", {}, absence[0]), " ", absence[1]),
    row && h("dl", { class: "tiles" }, tiles(row.actor)),
    row && distribution(row.process.actor_types?.find((type) => type.actor_type === id.actor_type)),
  ]);
}

/** @param {Model} model @param {ActorId} id @returns {[string, string] | undefined} */
function whyAbsent(model, id) {
  const GONE = "This actor is gone.";
  const process = model.processes.find((process) => processKey(process) === processKey(id));
  if (!process) return [GONE, "The collector sees no such process."];
  const isListed = model.rows.has(keyOf(id));
  if (process.status !== "running") {
    const values = isListed ? " These are its last values." : "";
    return [GONE, `Its process ${process.status} at ${since(process.last_seen, model.report.time)}.${values}`];
  }
  if (isListed) return undefined;
  const type = process.actor_types?.find((type) => type.actor_type === id.actor_type);
  const { mailboxes = 0, actors = [], actors_left_out: leftOut } = type ?? {};
  // The actor was left out of this report, but the next report will hold its whole process.
  if (leftOut) return ["Loading…", ""];
  if (mailboxes <= actors.length) return [GONE, "Its process is running, and has no such mailbox now."];
  const unlisted = plural(mailboxes - actors.length, "mailbox that is", "mailboxes that are");
  return [
    model.edges.has(keyOf(id)) ? "This actor is not listed." : "This actor is gone, or is not listed.",
    `Its type has ${unlisted} not listed. The filters of “actorscope dump” reach any of them.`,
  ];
}

/** How long all the messages of the actor's type have waited. @param {ActorType} [type] */
function distribution(type) {
  const all = type?.dwell_distribution;
  if (!all) return undefined;
  const parts = {
    p50: all.p50,
    p90: all.p90,
    p99: all.p99,
    "p99.9": all.p99_9,
    "p99.99": all.p99_99,
    longest: all.max,
  };
  return h(
    "div",
    { class: "panel distribution" },
    h("p", { class: "note" }, `Dwell of all ${plural(all.messages, "message")} that its type has taken while watched`),
    h(
      "dl",
      {},
      Object.entries(parts).map(([term, value]) =>
        h("div", { key: term }, h("dt", {}, term), h("dd", {}, time(value))),
      ),
    ),
  );
}

/** @param {Actor} actor */
function tiles(actor) {
  /** @type {(term: string, value: Child | Child[], note: string) => Child} */
  const tile = (term, value, note) =>
    h("div", { class: "panel" }, h("dt", {}, term), h("dd", {}, value), h("dd", { class: "note" }, note));
  /** @param {number | undefined} value */
  const perSecond = (value) => (value === undefined ? ABSENT : `${rate(value)}/s`);
  const { p50, p95, p99 } = dwellOf(actor);
  const { mailbox_stalled_seconds: stalled, actors_waiting: waiting } = actor;
  return [
    tile(
      "Queue",
      queueCell(actor),
      `peak ${count(actor.mailbox_queue_length_peak?.user)} · system ${count(actor.mailbox_queue_length?.system)}`,
    ),
    tile(
      "Oldest message",
      time(actor.mailbox_oldest_message_age_seconds),
      stalled ? `none taken for ${time(stalled)}` : "",
    ),
    tile("Handling", handlingCell(actor), waiting ? `${plural(waiting, "actor waits", "actors wait")} on it` : ""),
    tile("Messages taken", perSecond(actor.dequeued_per_second), `${perSecond(actor.enqueued_per_second)} sent to it`),
    tile("Dwell p95", time(p95), `p50 ${time(p50)} · p99 ${time(p99)}`),
  ];
}
