// The history: three charts over one span of time, with one legend.

/** @import { ActorId, History, Incident, Series } from "./json.d.ts" */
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

/** @param {History | undefined} loaded @param {number} now @param {Incident[]} incidents @param {ActorId} [actor] */
export function showCharts(loaded, now, incidents, actor) {
  const history = loaded ?? NONE;
  const step = history.step_seconds;
  const moments = [...history.series.flatMap((series) => series.points), ...history.dwell].map(({ time }) => time);
  // The step in progress may have no point yet, so the axis runs at least to the step before it. A series that ended
  // earlier then visibly ends.
  const to = Math.max(Math.floor(now / step) * step - step, ...moments);
  const from = Math.min(to - (FEWEST_STEPS - 1) * step, ...moments);
  const homes = new Set(history.series.map(processKey));
  const shown = incidents.filter((incident) => incident.last_seen >= from && homes.has(processKey(incident)));
  const span = { from, to, step, faults: shown.flatMap((incident) => incident.occurrences) };

  const lines = linesOf(history.series, shown);
  render(
    byId("legend"),
    lines.map(({ key, colour, name, part }) =>
      h("li", { key }, swatch(colour), name, part && h("small", { class: part }, part)),
    ),
  );
  const isYoung = moments.length > 0 && to - span.from < 14 * 60;
  render(byId("span"), [
    isYoung && `Recorded from ${clock(Math.min(...moments))}. `,
    actor ? "The heatmap is of all actors of its type." : "A line is an actor type.",
    shown.length > 0 && " Incidents are shaded.",
  ]);
  render(byId("shades"), shadeKey(history));
  const [unseen, untimed] = loaded
    ? ["Nothing recorded yet", "No message was timed in this span"]
    : ["Loading…", "Loading…"];
  lengths.show(lineChart(span, lines, "length", counts, unseen));
  dwells.show(lineChart(span, lines, "p95", durations, untimed));
  heat.show(heatmap(span, history, untimed));
}

/** The longest queue is often a victim's, so the legend says who was what. @param {Series} series @param {Incident[]} incidents */
function partOf(series, incidents) {
  const own = incidents.filter((it) => processKey(it) === processKey(series) && it.actor_type !== undefined);
  /** @type {(types: string[], names: string[]) => boolean} */
  const isAmong = (types, names) =>
    series.pid === undefined ? types.includes(series.actor_type ?? "") : names.includes(label(series));
  if (own.some((incident) => isAmong(incident.culprit_types, incident.culprits))) {
    return own.every((incident) => incident.locks.length > 0) ? "victim" : "culprit";
  }
  return own.some((incident) => isAmong(incident.victim_types, incident.victims)) ? "victim" : undefined;
}

/** @param {Series[]} all @param {Incident[]} incidents */
function linesOf(all, incidents) {
  const keys = all.map(keyOf);
  colours = new Map([...colours].filter(([key]) => keys.includes(key)));
  const hasManyProcesses = new Set(all.map(processKey)).size > 1;
  const lines = all.map((series) => {
    const key = keyOf(series);
    const colour = colours.get(key) ?? COLOURS.find((free) => ![...colours.values()].includes(free)) ?? COLOURS[0];
    colours.set(key, colour);
    const parts = hasManyProcesses ? [label(series), series.process ?? ""] : [label(series)];
    const shown = h("span", { class: "pair" }, name(parts[0]), hasManyProcesses && [" in ", name(parts[1])]);
    return {
      key,
      colour,
      name: shown,
      part: partOf(series, incidents),
      text: printable(parts.join(" in ")),
      points: series.points,
    };
  });
  return lines.sort((a, b) => COLOURS.indexOf(a.colour) - COLOURS.indexOf(b.colour));
}
