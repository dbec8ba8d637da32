// Numbers as people read them. Times and counts match the collector's own sentences.

/** Stands for what is not measured. */
export const ABSENT = "–";

const GROUPED = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const COMPACT = new Intl.NumberFormat("en-US", { notation: "compact" });
const CLOCK = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });
const DAY = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short" });

/** Rounded down to about three digits: `26µs`, `5.2ms`, `4m 12s`. @param {number | undefined} seconds */
export function time(seconds) {
  if (seconds === undefined) return ABSENT;
  const [ns, whole] = [Math.round(seconds * 1e9), Math.floor(seconds)];
  /** @type {(tenth: number, unit: string) => string} */
  const inUnit = (tenth, unit) => {
    const tenths = Math.floor(ns / tenth);
    return `${tenths < 100 ? tenths / 10 : Math.floor(tenths / 10)}${unit}`;
  };
  if (ns <= 0) return "0";
  if (ns < 1e6) return inUnit(100, "µs");
  if (ns < 1e9) return inUnit(1e5, "ms");
  if (whole < 60) return inUnit(1e8, "s");
  if (whole < 3600) return `${Math.floor(whole / 60)}m ${whole % 60}s`;
  if (whole < 86400) return `${Math.floor(whole / 3600)}h ${Math.floor(whole / 60) % 60}m`;
  return `${Math.floor(whole / 86400)}d ${Math.floor(whole / 3600) % 24}h`;
}

/** A bound or a tick, which is round: `5m`, not `5m 0s`. @param {number} seconds */
export const roundTime = (seconds) => time(seconds).replace(/ 0.$/, "");

/** @param {number | undefined} value */
export const count = (value) => (value === undefined ? ABSENT : GROUPED.format(value));

/** `1.5K`, for an axis. @param {number} value */
export const shortCount = (value) => COMPACT.format(value);

/** Six characters at most. @param {number | undefined} value */
export function rate(value) {
  if (value && value >= 99_999.5) return shortCount(value);
  return value && value < 10 ? value.toFixed(1) : count(value);
}

/** @type {(value: number, one: string, many?: string) => string} */
export const plural = (value, one, many = `${one}s`) => `${count(value)} ${value === 1 ? one : many}`;

/** The time of day where the reader is. @param {number} moment */
export const clock = (moment) => CLOCK.format(moment * 1000);

/** The time of day, with the day unless that is today. @param {number} then @param {number} now */
export function moment(then, now) {
  // A stored record may hold a time that no date has.
  const [date, today] = [then, now].map((seconds) => new Date(seconds * 1000));
  if (Number.isNaN(date.getTime())) return ABSENT;
  return date.toDateString() === today.toDateString() ? clock(then) : `${DAY.format(date)} ${clock(then)}`;
}

/** `03:12:07, 4m 12s ago`. @type {(then: number, now: number) => string} */
export const since = (then, now) => `${moment(then, now)}, ${time(Math.max(1, Math.floor(now - then)))} ago`;
