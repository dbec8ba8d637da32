// A heatmap of how long messages waited in each step. Shades are logarithmic, so a few slow messages show beside many
// fast ones.

/** @import { History } from "./json.d.ts" */
/** @import { Figure, Span } from "./plot.js" */
import { h } from "./dom.js";
import { count, roundTime } from "./format.js";
import { swatch } from "./plot.js";

const SHADES = ["shade-1", "shade-2", "shade-3", "shade-4", "shade-5", "shade-6"];
const FEWEST_ROWS = 8;
const MOST_READINGS = 7;

/** @param {History} history */
const fullest = ({ dwell }) => Math.max(0, ...dwell.map(({ counts }) => Math.max(...counts)));

/** @param {History} history */
export function shadeKey(history) {
  const most = fullest(history);
  return most > 1 ? ["1 ", h("span", {}, SHADES.map(swatch)), ` ${count(most)} messages`] : [];
}

/** @param {Span} span @param {History} history @param {string} blank @returns {Figure} */
export function heatmap(span, history, blank) {
  const { dwell, dwell_bounds_seconds: bounds } = history;
  const most = fullest(history);
  const used = dwell.flatMap(({ counts }) => counts.flatMap((messages, bucket) => (messages > 0 ? [bucket] : [])));
  const low = Math.max(0, Math.min(...used, bounds.length + 1 - FEWEST_ROWS));
  const rows = Math.max(FEWEST_ROWS, Math.max(...used) + 1 - low);
  /** @param {number} messages */
  const shade = (messages) => SHADES[Math.floor((Math.log(messages) / Math.log(most + 1)) * SHADES.length)];
  /** @param {number} bucket */
  const range = (bucket) => {
    if (bucket === bounds.length) return `over ${roundTime(bounds[bucket - 1])}`;
    return `${bucket > 0 ? roundTime(bounds[bucket - 1]) : "0"} to ${roundTime(bounds[bucket])}`;
  };

  const ticks = [];
  for (let row = 0; row <= rows && low + row <= bounds.length; row += Math.ceil(rows / 5)) {
    ticks.push({ share: row / rows, text: roundTime(bounds[low + row - 1] ?? 0) });
  }
  return {
    span,
    ticks,
    blank: most === 0 ? blank : undefined,
    // Each shade is drawn as one path, rather than as thousands of rectangles.
    marks(x, y) {
      const paths = new Map(SHADES.map((name) => [name, ""]));
      for (const { time, counts } of dwell) {
        for (const [bucket, messages] of counts.entries()) {
          if (messages === 0) continue;
          const [below, above] = [y((bucket - low) / rows), y((bucket + 1 - low) / rows)];
          const cell = `M${x(time)},${below}V${above}H${x(time + span.step)}V${below}z`;
          paths.set(shade(messages), paths.get(shade(messages)) + cell);
        }
      }
      return [...paths].map(([name, d]) => d && h("path", { class: `cells ${name}`, d }));
    },
    read(moment) {
      const counts = dwell.find(({ time }) => time === moment)?.counts ?? [];
      const filled = [...counts.entries()].filter(([, messages]) => messages > 0).reverse();
      const readings = filled.slice(0, MOST_READINGS).map(([bucket, messages]) => {
        return { name: range(bucket), text: range(bucket), value: count(messages), colour: shade(messages) };
      });
      const rest = filled.slice(MOST_READINGS).reduce((sum, [, messages]) => sum + messages, 0);
      return rest > 0 ? [...readings, { name: "shorter", text: "shorter", value: count(rest) }] : readings;
    },
  };
}
