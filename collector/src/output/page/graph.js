// Draws the wait-for graph, the root or the cycle first. Crowds and long chains are folded until asked for.

/** @import { Chain, Tree } from "./chains.js" */
/** @import { Child } from "./dom.js" */
/** @import { ActorId } from "./json.d.ts" */
/** @import { Model } from "./model.js" */
import { chains } from "./chains.js";
import { byId, h, render } from "./dom.js";
import { count, plural, time } from "./format.js";
import { keyOf, lengthOf } from "./model.js";
import { actorName, label, name, place, printable } from "./names.js";
import { linkTo, viewState } from "./route.js";

const BOX = { width: 296, leastWidth: 200, height: 54 };
const GAP = { across: 48, down: 10, inCycle: 28 };
/** On a narrow screen, waiters go below and are indented. */
const INDENT = 40;
/** What the styles leave around a drawing, on both sides together. */
const PADDING = 32;
/** Room on the left for the arrow that closes a cycle. */
const GUTTER = 28;
const SHOWN_AT_FIRST = { chains: 3, waiters: 3, depth: 3, boxes: 10 };

const section = byId("waits");
const graphs = byId("graphs");

/** @param {Model} model @param {ActorId} [actor] Only the chain that this one is in. */
export function showWaits(model, actor) {
  const current = actor && keyOf(actor);
  const all = chains(model.edges).filter((chain) => !current || chain.keys.includes(current));
  section.hidden = all.length === 0;
  const showsAll = viewState.has("all", "chains");
  const shown = showsAll ? all : all.slice(0, SHOWN_AT_FIRST.chains);
  /** @type {(isOpen: boolean, more: string, flip: () => void) => Child} */
  const toggle = (isOpen, more, flip) => {
    const onclick = () => {
      flip();
      showWaits(model, actor);
    };
    return h("button", { key: "fold", type: "button", "aria-expanded": isOpen, onclick }, isOpen ? "Show fewer" : more);
  };
  const figures = shown.map((chain) => {
    const root = `${chain.heads[0].id.process}/${label(chain.heads[0].id)}`;
    const isOpen = viewState.has("unfolded", root);
    const { drawing, isFolded } = draw(model, chain, isOpen, current);
    const flip = () => viewState.toggle("unfolded", root);
    return h(
      "div",
      { key: chain.key, class: "chain" },
      model.processes.length > 1 && h("p", {}, "In ", place(chain.heads[0].id)),
      h("div", { class: "scrolls" }, drawing),
      (isOpen || isFolded) && toggle(isOpen, `Show all ${plural(chain.keys.length, "actor")}`, flip),
    );
  });
  const flip = () => viewState.toggle("all", "chains");
  const more = `Show ${plural(all.length - shown.length, "more chain")}`;
  render(graphs, [...figures, all.length > SHOWN_AT_FIRST.chains && toggle(showsAll, more, flip)]);
}

/** @param {Model} model @param {Chain} chain @param {boolean} isOpen @param {string} [current] */
function draw(model, chain, isOpen, current) {
  const isNarrow = graphs.clientWidth < 2 * (BOX.width + GAP.across);
  const left = chain.isCycle ? GUTTER : 0;
  /** @type {Child[]} */
  const boxes = [];
  /** @type {Child[]} */
  const arrows = [];
  let [right, bottom, isFolded] = [0, 0, false];

  /** @type {(key: string, x: number, y: number, content: Child) => void} */
  const put = (key, x, y, content) => {
    const width = isNarrow ? Math.max(BOX.leastWidth, graphs.clientWidth - PADDING - x) : BOX.width;
    const style = { left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${BOX.height}px` };
    boxes.push(h("li", { key, style }, content));
    [right, bottom] = [Math.max(right, x + width), Math.max(bottom, y + BOX.height)];
  };
  /** Puts a waiter at the next free place, with an arrow to the box at x and y. @type {(x: number, y: number, isFirst: boolean) => number[]} */
  const branch = (x, y, isFirst) => {
    const [toX, middle] = [x + (isNarrow ? INDENT : BOX.width + GAP.across), BOX.height / 2];
    const toY = isFirst && !isNarrow ? y : bottom + GAP.down;
    const rest = isNarrow
      ? `H${x + 26}V${y + BOX.height + 2}${TIP.up}`
      : `h${-GAP.across / 2}V${y + middle}H${x + BOX.width + 3}${TIP.left}`;
    arrows.push(h("path", { d: `M${toX},${toY + middle}${rest}` }));
    return [toX, toY];
  };
  /** @type {(tree: Tree, x: number, y: number, depth: number) => void} */
  const visit = (tree, x, y, depth) => {
    put(tree.key, x, y, box(model, tree, depth === 0, tree.key === current));
    let [drawn, folded] = [0, 0];
    for (const waiter of tree.waiters) {
      const fits =
        drawn < SHOWN_AT_FIRST.waiters && depth < SHOWN_AT_FIRST.depth && boxes.length < SHOWN_AT_FIRST.boxes;
      const isLone = folded === 0 && waiter === tree.waiters.at(-1) && waiter.keys.length === 1;
      if (isOpen || fits || isLone || (current && waiter.keys.includes(current))) {
        const [toX, toY] = branch(x, y, drawn++ === 0);
        visit(waiter, toX, toY, depth + 1);
      } else {
        folded += waiter.keys.length;
      }
    }
    if (folded > 0) {
      isFolded = true;
      const [toX, toY] = branch(x, y, drawn === 0);
      put(`${tree.key} folded`, toX, toY, h("span", { class: "node folded" }, plural(folded, "more actor")));
    }
  };

  let top = 0;
  for (const head of chain.heads) {
    const above = top + BOX.height;
    top = bottom && bottom + GAP.inCycle;
    if (top > 0) arrows.push(h("path", { class: "loop", d: `M${left + 12},${above}V${top - 3}${TIP.down}` }));
    visit(head, left, top, 0);
  }
  if (chain.isCycle) {
    const d = `M${left},${top + BOX.height - 16}H10q-8,0 -8,-8V24q0,-8 8,-8H${left - 3}${TIP.right}`;
    arrows.push(h("path", { class: "loop", d }));
  }
  const drawing = h(
    "div",
    { class: "drawing", style: { width: `${right}px`, height: `${bottom}px` } },
    h("svg", { width: right, height: bottom, "aria-hidden": true }, arrows),
    h("ul", {}, boxes),
  );
  return { drawing, isFolded };
}

/** Arrowheads, drawn from where a path ends. */
const TIP = { left: "m7,-5l-7,5l7,5", right: "m-7,-5l7,5l-7,5", up: "m-5,6l5,-6l5,6", down: "m-5,-7l5,7l5,-7" };

/** @param {Model} model @param {Tree} tree @param {boolean} isHead @param {boolean} isCurrent */
function box(model, { key, id, edge, waiters }, isHead, isCurrent) {
  const actor = model.rows.get(key)?.actor;
  // A chain that the report cut short ends in an actor that is not its root.
  const isRoot = !edge && waiters.some((waiter) => waiter.edge && keyOf(waiter.edge.root) === key);
  const mark = isRoot ? "root" : isHead && edge && (edge.deadlocked ? "deadlock" : "cycle");
  const length = actor && lengthOf(actor);
  /** @type {Child[]} */
  let doing = [isRoot ? "waits on nobody" : "waits on another"];
  if (edge) doing = [edge.for === "reply" ? "waits for a reply" : `waits for ${edge.for}`];
  else if (actor?.mailbox_suspension_state) doing = ["suspended"];
  else if (actor?.message_type)
    doing = ["in ", name(actor.message_type), ` for ${time(actor.handler_running_seconds)}`];
  return h(
    "a",
    { class: mark ? "node head critical" : "node", href: linkTo(id), "aria-current": isCurrent ? "page" : undefined },
    h("strong", {}, actorName(id), mark && h("span", { class: "badge" }, mark)),
    h("small", {}, doing, length !== undefined && ` · ${count(length)} queued`),
    edge && h("span", { class: "unseen" }, `, on ${printable(label(edge.on))}`),
  );
}
