// A line chart of one value. Zero draws as zero, and a step with no value as a gap.

/** @import { Child } from "./dom.js" */
/** @import { Point } from "./json.d.ts" */
/** @import { Figure, Span } from "./plot.js" */
import { h } from "./dom.js";
import { count, roundTime, shortCount, time } from "./format.js";

/**
 * @typedef {{key: string, name: Child, text: string, colour: string, part?: string, points: Point[]}} Line
 * @typedef {{share: (value: number) => number, ticks: Figure["ticks"], format: (value: number) => string}} Scale
 */

/** From zero to a round count. @param {number[]} values @returns {Scale} */
export function counts(values) {
  const most = Math.max(4, ...values);
  const power = 10 ** Math.floor(Math.log10(most / 4));
  const step = power * ([1, 2, 5].find((factor) => factor * power * 4 >= most) ?? 10);
  const steps = Math.ceil(most / step);
  const ticks = Array.from({ length: steps + 1 }, (_, n) => ({ share: n / steps, text: shortCount(n * step) }));
  return { share: (value) => value / (steps * step), ticks, format: count };
}

/** By powers of ten, since one chart may hold microseconds and minutes. @param {number[]} values @returns {Scale} */
export function durations(values) {
  /** @param {number} seconds */
  const power = (seconds) => Math.log10(Math.max(seconds, 1e-6));
  const powers = values.length > 0 ? values.map(power) : [-3];
  const low = Math.floor(Math.min(...powers));
  const range = Math.max(Math.ceil(Math.max(...powers)) - low, 2);
  /** @param {number} seconds */
  const format = (seconds) => (seconds < 1 ? roundTime(seconds) : `${count(seconds)}s`);
  const ticks = Array.from({ length: range + 1 }, (_, n) => ({ share: n / range, text: format(10 ** (low + n)) }));
  return { share: (value) => (power(value) - low) / range, ticks, format: time };
}

/** @type {(span: Span, lines: Line[], field: "length" | "p95", fit: typeof counts, blank: string) => Figure} */
export function lineChart(span, lines, field, fit, blank) {
  const measured = lines.map((line) => {
    /** @type {Map<number, number>} */
    const values = new Map();
    for (const { time, [field]: value } of line.points) if (typeof value === "number") values.set(time, value);
    return { ...line, values };
  });
  const all = measured.flatMap((line) => [...line.values.values()]);
  const scale = fit(all);
  return {
    span,
    ticks: scale.ticks,
    blank: all.length === 0 ? blank : undefined,
    // The first line matters most, so it is drawn last, on top.
    marks: (x, y) =>
      measured.toReversed().map(({ key, colour, part, values }) => {
        const moves = [...values].map(([moment, value]) => {
          const height = y(scale.share(value));
          // A run reaches the edges of its first and last step, so that a step by itself shows too.
          const start = values.has(moment - span.step) ? "" : `M${x(moment)},${height}`;
          const end = values.has(moment + span.step) ? "" : `H${x(moment + span.step)}`;
          return `${start}L${x(moment + span.step / 2)},${height}${end}`;
        });
        return values.size > 0 && h("path", { key, class: `line ${colour} ${part ?? ""}`, d: moves.join("") });
      }),
    read: (moment) =>
      measured
        .map((line) => ({ ...line, amount: line.values.get(moment) ?? -1 }))
        .filter(({ amount }) => amount >= 0)
        .sort((a, b) => b.amount - a.amount)
        .map((line) => ({ ...line, value: scale.format(line.amount) })),
  };
}
