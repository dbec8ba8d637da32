// The shape of the wait-for graph. An actor waits on at most one other, so each connected part is a set of trees that
// hang from one root, or from the members of one cycle.

/** @import { ActorId } from "./json.d.ts" */
/** @import { Edge } from "./model.js" */
import { keyOf } from "./model.js";

/**
 * @typedef {{key: string, id: ActorId, edge: Edge | undefined, waiters: Tree[], keys: string[]}} Tree
 * `keys` has the actor and all that wait on it, however indirectly.
 * @typedef {{key: string, heads: Tree[], isCycle: boolean, keys: string[]}} Chain
 * `heads` is the root, or the cycle's members, each of which waits on the next.
 */

/** Cycles first, then the largest. @param {Map<string, Edge>} edges @returns {Chain[]} */
export function chains(edges) {
  const waitersOf = Map.groupBy(edges.values(), (edge) => keyOf(edge.on));
  /** @type {Set<string>} */
  const placed = new Set();
  /** @type {(id: ActorId) => Tree} */
  const tree = (id) => {
    const key = keyOf(id);
    placed.add(key);
    const waiting = (waitersOf.get(key) ?? []).filter((edge) => !placed.has(keyOf(edge.actor)));
    const waiters = waiting.map((edge) => tree(edge.actor)).sort(largestFirst);
    return { key, id, edge: edges.get(key), waiters, keys: [key, ...waiters.flatMap((waiter) => waiter.keys)] };
  };

  const found = [];
  for (const [key, edge] of edges) {
    if (placed.has(key)) continue;
    const ends = follow(edges, edge.actor);
    for (const id of ends) placed.add(keyOf(id));
    const heads = ends.map(tree);
    const keys = heads.flatMap((head) => head.keys);
    found.push({ key: heads[0].key, heads, isCycle: edges.has(heads[0].key), keys });
  }
  return found.sort((a, b) => Number(b.isCycle) - Number(a.isCycle) || largestFirst(a, b));
}

/** @type {(a: Tree | Chain, b: Tree | Chain) => number} */
const largestFirst = (a, b) => b.keys.length - a.keys.length || a.key.localeCompare(b.key, "en", { numeric: true });

/** Where waits lead from here: to one actor, or to a cycle. @param {Map<string, Edge>} edges @param {ActorId} start */
function follow(edges, start) {
  /** @type {Map<string, ActorId>} */
  const path = new Map();
  let id = start;
  while (!path.has(keyOf(id))) {
    path.set(keyOf(id), id);
    const edge = edges.get(keyOf(id));
    if (!edge) return [id];
    id = edge.on;
  }
  const cycle = [...path.values()].slice([...path.keys()].indexOf(keyOf(id)));
  // The cycle starts at the member that the collector calls the root, so that the drawing does not change between
  // polls.
  const root = keyOf(edges.get(keyOf(id))?.root ?? id);
  const first = Math.max(0, cycle.map(keyOf).indexOf(root));
  return [...cycle.slice(first), ...cycle.slice(0, first)];
}
