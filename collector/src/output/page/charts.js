// The history: three charts over one span of time, with one legend.

/** @import { ActorId, History, Series } from "./json.d.ts" */
import { byId, h, render } from "./dom.js";
import { clock } from "./format.js";
import { heatmap, shadeKey } from "./heatmap.js";
import { counts, durations, lineChart } from "./lines.js";
import { keyOf, processKey } from "./model.js";
import { label, name, printable } from "./names.js";
import { Plot, swatch } from "./plot.js";

const COLOURS = Array.from({ length: 12 }, (_, n) => `colour-${n + 1}`);
/** The charts of a collector that has just started span the time that it has run, but at least this many steps. */
const FEWEST_STEPS = 4;
/** @type {History} */
const NONE = { step_seconds: 5, series: [], dwell_bounds_seconds: [], dwell: [] };

const [lengths, dwells, heat] = ["length", "dwell", "heatmap"].map((id) => new Plot(byId(id)));
/** A line keeps its colour for as long as it is shown, though its rank changes. @type {Map<string, string>} */
let colours = new Map();

/** @param {History | undefined} loaded @param {number} now @param {ActorId} [actor] */
export function showCharts(loaded, now, actor) {
  const history = loaded ?? NONE;
  const step = history.step_seconds;
  const moments = [...history.series.flatMap((series) => series.points), ...history.dwell].map(({ time }) => time);
  // The step in progress may have no point yet, so the axis runs at least to the step before it. A series that ended
  // earlier then visibly ends.
  const to = Math.max(Math.floor(now / step) * step - step, ...moments);
  const span = { from: Math.min(to - (FEWEST_STEPS - 1) * step, ...moments), to, step };

  const lines = linesOf(history.series);
  render(
    byId("legend"),
    lines.map(({ key, colour, name }) => h("li", { key }, swatch(colour), name)),
  );
  const isYoung = moments.length > 0 && to - span.from < 14 * 60;
  render(byId("span"), [
    isYoung && `Recorded from ${clock(Math.min(...moments))}. `,
    actor ? "The heatmap is of all actors of its type." : "A line is an actor type.",
  ]);
  render(byId("shades"), shadeKey(history));
  const [unseen, untimed] = loaded
    ? ["Nothing recorded yet", "No message was timed in this span"]
    : ["Loading…", "Loading…"];
  lengths.show(lineChart(span, lines, "length", counts, unseen));
  dwells.show(lineChart(span, lines, "p95", durations, untimed));
  heat.show(heatmap(span, history, untimed));
}

/** @param {Series[]} all */
function linesOf(all) {
  const keys = all.map(keyOf);
  colours = new Map([...colours].filter(([key]) => keys.includes(key)));
  const hasManyProcesses = new Set(all.map(processKey)).size > 1;
  const lines = all.map((series) => {
    const key = keyOf(series);
    const colour = colours.get(key) ?? COLOURS.find((free) => ![...colours.values()].includes(free)) ?? COLOURS[0];
    colours.set(key, colour);
    const parts = hasManyProcesses ? [label(series), series.process ?? ""] : [label(series)];
    const shown = h("span", { class: "pair" }, name(parts[0]), hasManyProcesses && [" in ", name(parts[1])]);
    return { key, colour, name: shown, text: printable(parts.join(" in ")), points: series.points };
  });
  return lines.sort((a, b) => COLOURS.indexOf(a.colour) - COLOURS.indexOf(b.colour));
}
