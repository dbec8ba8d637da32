// The view of all watched tasks, with equal ones counted together.

/** @import { Child } from "./dom.js" */
/** @import { ListedGroup, ProcessTasks, TaskListing, Tasks } from "./json.d.ts" */
import { byId, h, render } from "./dom.js";
import { plural, since, time } from "./format.js";
import { traceBlock } from "./frames.js";
import { place, printable } from "./names.js";
import { overviewLink, viewState } from "./route.js";

const SHOWN_AT_FIRST = 50;
const KINDS = new Map([
  ["blocking", ["blocking task", "blocking tasks"]],
  ["main", ["main future", "main futures"]],
  ["request", ["request", "requests"]],
  ["unwatched", ["task that is not watched", "tasks that are not watched"]],
  ["thread", ["thread", "threads"]],
]);

/** @param {Tasks | undefined} tasks @param {string | undefined} failure Why the last request failed. */
export function showTasks(tasks, failure) {
  const onclick = () => {
    viewState.toggle("all", "tasks");
    showTasks(tasks, failure);
  };
  const isEmpty = tasks?.processes.length === 0;
  render(byId("tasks"), [
    h("a", { href: overviewLink() }, "← Overview"),
    failure && h("p", { class: "notice" }, h("strong", {}, "The tasks are not current. "), printable(failure)),
    !tasks && !failure && h("p", { class: "notice" }, "Loading…"),
    isEmpty && h("p", { class: "notice" }, "The collector has found no process."),
    ...(tasks?.processes ?? []).map((process) => ofProcess(process, tasks?.time ?? 0, onclick)),
  ]);
}

/** @param {ProcessTasks} process @param {number} now @param {() => void} onclick Shows all groups, or the first. */
function ofProcess(process, now, onclick) {
  const { tasks, status, last_seen } = process;
  const [groups, showsAll] = [tasks?.groups ?? [], viewState.has("all", "tasks")];
  const shown = showsAll ? groups : groups.slice(0, SHOWN_AT_FIRST);
  const ended = status !== "running" && `The process ${status} at ${since(last_seen, now)}.`;
  return h(
    "div",
    { key: JSON.stringify([process.actor_system, process.process, process.process_start_time_seconds]) },
    h(
      "div",
      { class: "heading" },
      h("h2", {}, "Tasks of ", place(process)),
      h("p", {}, tasks && `${plural(tasks.count, "task")}. `, ended, process.frozen && "The process is frozen."),
    ),
    !tasks && howToWatch(),
    (tasks?.lost_wake_ups ?? []).map(({ text }) => h("p", { class: "notice finding warning" }, printable(text))),
    tasks && h("ul", { key: "notes", class: "notes" }, notes(tasks)),
    shown.length > 0 && h("ul", { key: "groups", class: "panel groups" }, groupItems(shown)),
    groups.length > SHOWN_AT_FIRST &&
      h(
        "button",
        { key: "more", type: "button", "aria-expanded": showsAll, onclick },
        showsAll ? "Show only the first" : `Show ${plural(groups.length - shown.length, "more group")}`,
      ),
  );
}

const howToWatch = () =>
  h(
    "p",
    { class: "notice" },
    "No task is watched. To watch some, turn on actorscope's feature ",
    h("code", {}, "tasks"),
    " and spawn with ",
    h("code", {}, "actorscope::task::spawn"),
    ".",
  );

/** Each keeps its key as the order changes, so that a fold stays open. @param {ListedGroup[]} groups */
function groupItems(groups) {
  /** @type {Map<string, number>} */
  const seen = new Map();
  return groups.map((group) => {
    const likeness = JSON.stringify([group.name, group.spawned, group.state]);
    seen.set(likeness, (seen.get(likeness) ?? 0) + 1);
    return h("li", { key: likeness + seen.get(likeness) }, ofGroup(group));
  });
}

/** @param {ListedGroup} group @returns {Child[]} */
function ofGroup(group) {
  const { kind, state, name, spawned, awaits, stack, thread, locks = [] } = group;
  const [one, many] = KINDS.get(kind) ?? ["task", "tasks"];
  const began = kind === "main" || kind === "request" ? "watched at " : "spawned at ";
  const isWaiting = state === "waiting";
  const tone = state === "blocked" && kind !== "blocking" ? "critical" : state === "running" ? "calm" : "ended";
  return [
    h(
      "div",
      { class: "heading" },
      h("h3", {}, plural(group.count, one, many), name && [": ", h("bdi", {}, printable(name))]),
      state !== "unknown" && h("span", { class: `state ${tone}` }, state, lasted(group)),
      spawned && h("p", {}, began, h("bdi", {}, printable(spawned))),
    ),
    locks.length > 0 &&
      h(
        "ul",
        { class: "claims" },
        locks.map(({ text }) => h("li", {}, printable(text))),
      ),
    stack && traceBlock(stack, `Its thread ${thread ? `${thread} ` : ""}is ${stack.what}`),
    isWaiting && !awaits?.length && h("p", {}, awaits ? "Stored no waker, so nothing can wake it" : "Not traced yet"),
    ...(awaits ?? []).map((trace) => traceBlock(trace, `${isWaiting ? "Waits" : "Last waited"} for ${trace.what}`)),
  ];
}

/** ` for 5s to 9s`. @param {ListedGroup} group */
function lasted({ shortest_seconds, longest_seconds }) {
  const [least, most] = [time(shortest_seconds), time(longest_seconds)];
  return longest_seconds ? ` for ${least === most ? most : `${least} to ${most}`}` : "";
}

/** @param {TaskListing} listing */
function notes({ not_traced, left_out, limits = [], modules = [] }) {
  /** @param {number} tasks */
  const are = (tasks) => plural(tasks, "task is", "tasks are");
  return [
    not_traced > 0 &&
      `${are(not_traced)} not traced yet. An idle task is traced once it has waited for 5 s, a few hundred each second.`,
    left_out > 0 && `${are(left_out)} left out, for lack of room.`,
    ...limits.map((limit) => `Note: ${limit}`),
    ...modules.map(
      ({ path, build_id }) =>
        `Some frames in ${path} (${build_id ? `build id ${build_id}` : "no build id"}) have no names. Give their offsets to addr2line.`,
    ),
  ].map((text) => text && h("li", {}, printable(text)));
}
