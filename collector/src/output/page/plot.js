// What every chart has: axes, and a cursor that the pointer or the arrow keys move to read the values of one step.

/** @import { Child } from "./dom.js" */
/** @import { Occurrence } from "./json.d.ts" */
import { h, render } from "./dom.js";
import { clock } from "./format.js";

/**
 * @typedef {{from: number, to: number, step: number, faults: Occurrence[]}} Span
 * The first and the last step, the length of one, and when incidents lasted.
 * @typedef {{name: Child, text: string, value: string, colour?: string}} Reading `text` is the name, to be spoken.
 * @typedef {object} Figure
 * @property {Span} span
 * @property {{share: number, text: string}[]} ticks Up the side, each at its share of the height.
 * @property {(x: (moment: number) => number, y: (share: number) => number) => Child[]} marks
 * @property {(moment: number) => Reading[]} read
 * @property {string | undefined} blank Why there is nothing to draw.
 */

const HEIGHT = 176;
const MARGIN = { left: 50, right: 8, top: 10, bottom: 22 };
const TICK_SECONDS = [5, 10, 15, 30, 60, 120, 300, 600];

export class Plot {
  #element;
  /** @type {Figure | undefined} */
  #figure;
  /** The moment under the cursor. @type {number | undefined} */
  #cursor;

  /** @param {HTMLElement} element */
  constructor(element) {
    this.#element = element;
    /** @param {PointerEvent} event */
    const point = (event) => {
      const share = (event.clientX - element.getBoundingClientRect().left - MARGIN.left) / this.#width();
      this.#move(({ from, to, step }) => from + Math.floor((share * (to + step - from)) / step) * step);
    };
    element.addEventListener("pointermove", point);
    element.addEventListener("pointerdown", point);
    element.addEventListener("pointerleave", (event) => event.pointerType !== "touch" && this.#move());
    element.addEventListener("focus", () => this.#move(({ to }) => this.#cursor ?? to));
    element.addEventListener("blur", () => this.#move());
    element.addEventListener("keydown", (event) => {
      const steps = { ArrowLeft: -1, ArrowRight: 1, PageDown: -12, PageUp: 12, Home: -1e6, End: 1e6 }[event.key];
      if (event.key === "Escape" && this.#cursor !== undefined) {
        event.preventDefault();
        this.#move();
      }
      if (!steps || event.altKey || event.metaKey) return;
      event.preventDefault();
      this.#move(({ to, step }) => (this.#cursor ?? to) + steps * step);
    });
  }

  /** @param {Figure} figure */
  show(figure) {
    this.#figure = figure;
    const { from, to, step } = figure.span;
    const [width, floor] = [this.#width(), HEIGHT - MARGIN.bottom];
    /** @param {number} moment */
    const x = (moment) => round(MARGIN.left + ((moment - from) / (to + step - from)) * width);
    /** @param {number} share */
    const y = (share) => round(floor - share * (floor - MARGIN.top));

    const every = TICK_SECONDS.find((seconds) => x(from + seconds) - x(from) >= (seconds < 60 ? 72 : 52)) ?? 900;
    const moments = [];
    for (let moment = Math.ceil(from / every) * every; x(moment) < MARGIN.left + width - 16; moment += every) {
      moments.push(moment);
    }
    const axes = [
      ...(figure.blank ? [] : figure.ticks).flatMap(({ share, text }) => [
        h("path", { d: `M${MARGIN.left},${y(share)}h${width}` }),
        h("text", { x: MARGIN.left - 7, y: y(share) + 4, "text-anchor": "end" }, text),
      ]),
      h("path", { d: `M${MARGIN.left},${floor}h${width}` }),
      ...moments.flatMap((moment) => [
        h("path", { d: `M${x(moment)},${floor}v4` }),
        h("text", { x: x(moment), y: HEIGHT - 4, "text-anchor": "middle" }, clock(moment).slice(0, every < 60 ? 8 : 5)),
      ]),
    ];

    const bands = figure.span.faults.flatMap(({ began, last_seen }) => {
      const [left, right] = [began, last_seen].map((moment) => x(Math.max(from, Math.min(to + step, moment))));
      return last_seen < from ? [] : [`M${left},${MARGIN.top}H${Math.max(right, left + 2)}V${floor}H${left}z`];
    });

    const moment = Math.max(from, Math.min(to, this.#cursor ?? to));
    const [readings, at] = [figure.read(moment), x(moment + step / 2)];
    const hasCursor = this.#cursor !== undefined && !figure.blank;
    render(this.#element, [
      h(
        "svg",
        { height: HEIGHT, "aria-hidden": true },
        h("path", { class: "faults", d: bands.join("") }),
        h("g", { class: "axes" }, axes),
        h("g", { class: "marks" }, figure.blank ? [] : figure.marks(x, y)),
        hasCursor && h("path", { class: "cursor", d: `M${at},${MARGIN.top}V${floor}` }),
      ),
      figure.blank && h("p", { class: "blank" }, figure.blank),
      hasCursor && tooltip(moment, readings, at, this.#element.clientWidth),
    ]);
    const spoken = readings.map(({ text, value }) => `${text} ${value}`).join(", ");
    Object.assign(this.#element, {
      ariaValueMin: from,
      ariaValueMax: to,
      ariaValueNow: moment,
      ariaValueText: figure.blank ?? `${clock(moment)}: ${spoken || "nothing measured"}`,
    });
  }

  #width() {
    return Math.max(40, this.#element.clientWidth - MARGIN.left - MARGIN.right);
  }

  /** @param {(span: Span) => number} [where] With none, the cursor goes away. */
  #move(where) {
    if (!this.#figure) return;
    const { span } = this.#figure;
    const cursor = where && Math.max(span.from, Math.min(span.to, where(span)));
    if (cursor === this.#cursor) return;
    this.#cursor = cursor;
    this.show(this.#figure);
  }
}

/** @param {number} pixels */
const round = (pixels) => Math.round(pixels * 10) / 10;

/** On the roomier side of the cursor. @type {(moment: number, readings: Reading[], at: number, width: number) => Child} */
function tooltip(moment, readings, at, width) {
  const [side, offset] = at > width / 2 ? ["right", width - at + 10] : ["left", at + 10];
  /** @param {Reading} reading */
  const line = ({ name, value, colour }) => h("p", {}, colour && swatch(colour), name, h("b", {}, value));
  return h(
    "div",
    { class: "tooltip", style: { [side]: `${offset}px`, "max-width": `${width - offset + 12}px` } },
    h("strong", {}, clock(moment)),
    readings.length > 0 ? readings.map(line) : h("p", {}, "Nothing measured"),
  );
}

/** @param {string} colour A class. */
export const swatch = (colour) => h("span", { class: `swatch ${colour}` });
