// Says what is watched, and whether what the page shows is current.

/** @import { Card } from "./cards.js" */
/** @import { ActorId } from "./json.d.ts" */
/** @import { Model } from "./model.js" */
import { byId, h, render } from "./dom.js";
import { clock, plural } from "./format.js";
import { label, place, printable } from "./names.js";

/**
 * @param {Model | undefined} model @param {string | undefined} failure @param {boolean} isPaused
 * @param {boolean} isOld The model is not recent, though no request has failed yet.
 */
export function showFreshness(model, failure, isPaused, isOld) {
  const at = model ? clock(model.report.time) : "";
  const [tone, word] = failure
    ? ["critical", "Stale"]
    : isPaused || isOld
      ? ["warning", isPaused ? "Paused" : "Stale"]
      : ["calm", "Live"];
  render(byId("pulse"), model ? [h("span", { class: `state ${tone}` }, word), ` ${at}`] : []);
  render(byId("pause"), [isPaused ? "Resume" : "Pause"]);
  byId("main").classList.toggle("stale", failure !== undefined);
  // Screen readers speak the banner whenever it changes, so it holds no running time.
  const stale = model ? ` What you see is stale: it is from ${at}.` : "";
  const retry = isPaused ? "" : " This page keeps trying.";
  render(byId("banner"), [failure && h("p", {}, h("strong", {}, printable(failure)), stale, retry)]);
  if (failure) document.title = "Stale · actorscope";
}

/** @param {Model} model @param {Card[]} cards @param {ActorId} [actor] */
export function showSummary({ processes, mailboxes, tasks }, cards, actor) {
  const where = processes.length === 1 ? place(processes[0]) : [plural(processes.length, "process", "processes")];
  const counts = [
    (mailboxes > 0 || tasks === undefined) && ` · ${plural(mailboxes, "mailbox", "mailboxes")}`,
    tasks !== undefined && ` · ${plural(tasks, "task")}`,
  ];
  render(byId("scope"), processes.length > 0 ? [...where, ...counts] : []);
  const open = cards.filter((card) => card.tone !== "ended").length;
  const problems = open > 0 && plural(open, "problem");
  render(byId("announcement"), [problems || "No problems"]);
  document.title = [actor ? printable(label(actor)) : problems, "actorscope"].filter(Boolean).join(" · ");
}
