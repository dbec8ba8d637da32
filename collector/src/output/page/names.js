// Displays names, which are the app's own text, so that a name cannot reorder the text around it or overflow its space.

/** @import { Child } from "./dom.js" */
/** @import { ActorId, Subject } from "./json.d.ts" */
import { h } from "./dom.js";
import { linkTo } from "./route.js";

/**
 * Spells out control characters, and those that would reorder a line. A backslash is doubled, so that a name which only
 * looks like such a spelling stays distinct.
 * @param {string} text
 */
export const printable = (text) =>
  text
    .replaceAll("\\", "\\\\")
    .replace(/[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu, (found) => `\\u{${found.charCodeAt(0).toString(16)}}`);

/** A name this short and narrow is never cut to make room for its neighbour. */
const SHORT = /^[ -~]{0,8}$/;

/** Replicas and numbered actors differ at the end, so a long name is cut before that. Only plain text can be split safely. */
const ENDING = /^([ -~]{6,})([ -~]{6})$/;

/** @param {string} text */
export function name(text) {
  const shown = printable(text);
  const [, head, tail] = ENDING.exec(shown) ?? [];
  if (tail) return h("bdi", { class: "name split", title: shown }, h("span", {}, head), h("span", {}, tail));
  return h("bdi", SHORT.test(shown) ? { class: "name short" } : { class: "name", title: shown }, shown);
}

/** `payments/p-3`, or as much of it as applies. @param {Subject} subject */
export const label = ({ actor_type, pid }) => [actor_type, pid].filter((part) => part !== undefined).join("/");

/** Type and pid are cut short separately, so a long type never hides the pid. @param {ActorId} id */
export const actorName = (id) => h("span", { class: "pair" }, name(id.actor_type), "/", name(id.pid));

/** @param {ActorId} id */
export const actorLink = (id) => h("a", { href: linkTo(id) }, actorName(id));

/** `shop on web-1`. @param {Subject} subject */
export const place = ({ actor_system = "", process = "" }) => [name(actor_system), " on ", name(process)];

/**
 * One of the collector's sentences, with the names in it set apart.
 * @param {string} text
 * @param {Map<string, Child>} names What to put for each.
 * @returns {Child[]}
 */
export function sentence(text, names) {
  const longestFirst = [...names.keys()].filter(Boolean).sort((a, b) => b.length - a.length);
  if (longestFirst.length === 0) return [printable(text)];
  const any = longestFirst.map((known) => known.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|");
  const parts = text.split(new RegExp(`(?<=^| )(${any})(?=$|[ ,;:.)])`));
  return parts.map((part, index) => (index % 2 ? names.get(part) : printable(part)));
}

/** A sentence's first clause, and the rest. A name may hold a semicolon too. @param {Child[]} parts */
export function firstClause(parts) {
  const at = parts.findIndex((part) => typeof part === "string" && part.includes("; "));
  if (at < 0) return [parts, []];
  const [last, ...rest] = String(parts[at]).split("; ");
  return [
    [...parts.slice(0, at), last],
    [rest.join("; "), ...parts.slice(at + 1)],
  ];
}
