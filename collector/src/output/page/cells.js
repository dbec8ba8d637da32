// An actor's values as the table and the actor's own view both show them.

/** @import { Child } from "./dom.js" */
/** @import { Actor, State } from "./json.d.ts" */
import { h } from "./dom.js";
import { ABSENT, count, time } from "./format.js";
import { lengthOf } from "./model.js";
import { name } from "./names.js";

/** @param {State} state */
export const stateCell = (state) => h("span", { class: `state ${state.tone}` }, state.word);

/** Length against capacity. @param {Actor} actor @returns {Child[]} */
export function queueCell(actor) {
  const [length, capacity] = [lengthOf(actor), actor.mailbox_capacity];
  const share = capacity ? Math.min(1, (length ?? 0) / capacity) : 0;
  const kind = !capacity ? "fill unbounded" : share >= 0.9 ? "fill warning" : "fill";
  return [
    count(length),
    h("span", { class: "capacity" }, ` / ${capacity ? count(capacity) : "∞"}`),
    h("span", { class: kind, style: { "--share": `${Math.round(share * 100)}%` } }),
  ];
}

/** @param {Actor} actor @returns {Child[]} */
export function handlingCell({ message_type, handler_running_seconds }) {
  if (!message_type && !handler_running_seconds) return [ABSENT];
  const running = handler_running_seconds ? ` for ${time(handler_running_seconds)}` : "";
  return [h("span", { class: "pair" }, name(message_type || "a message"), running)];
}
