// Arithmetic on dates, which are text like `2026-03-02` and so compare in order. It picks ranges, and counts nothing.

/** @typedef {"hour" | "day" | "week" | "month" | "year"} Period */
/** @typedef {{ first: string, last: string }} Days Both are included. */

/** @type {Period[]} */
export const PERIODS = ["hour", "day", "week", "month", "year"];
export const WEEKDAYS = ["sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"];
/** The API takes no earlier day. */
export const EARLIEST = "1970-01-01";
const DAY_MILLISECONDS = 86_400_000;

/** @param {Date} date */
function text(date) {
  return date.toISOString().slice(0, 10);
}

/**
 * @param {string} day
 * @param {number} count
 */
export function addDays(day, count) {
  return text(new Date(Date.parse(day) + count * DAY_MILLISECONDS));
}

/** @param {Days} days */
export function countDays({ first, last }) {
  return (Date.parse(last) - Date.parse(first)) / DAY_MILLISECONDS + 1;
}

/**
 * @param {string} a
 * @param {string} b
 */
export function earlier(a, b) {
  return a < b ? a : b;
}

/**
 * @param {string} a
 * @param {string} b
 */
export function later(a, b) {
  return a > b ? a : b;
}

/** @param {string} timezone */
export function todayIn(timezone) {
  return Intl.DateTimeFormat("sv-SE", { timeZone: timezone }).format(Date.now());
}

/**
 * A day's place in its week, from 0.
 * @param {string} day
 * @param {string} weekStart
 */
export function placeInWeek(day, weekStart) {
  return (new Date(day).getUTCDay() - WEEKDAYS.indexOf(weekStart) + 7) % 7;
}

/**
 * The first day of the window that holds a day.
 * @param {string} day
 * @param {Period} period
 * @param {string} weekStart
 */
export function windowStart(day, period, weekStart) {
  switch (period) {
    case "week":
      return addDays(day, -placeInWeek(day, weekStart));
    case "month":
      return `${day.slice(0, 7)}-01`;
    case "year":
      return `${day.slice(0, 4)}-01-01`;
    default:
      return day;
  }
}

/**
 * The first day of the window that is `count` after the one that starts on `first`. Hours go by whole days.
 * @param {string} first
 * @param {Period} period
 * @param {number} count
 */
export function addWindows(first, period, count) {
  if (period === "month" || period === "year") {
    const date = new Date(first);
    date.setUTCMonth(date.getUTCMonth() + (period === "year" ? 12 * count : count));
    return text(date);
  }
  return addDays(first, period === "week" ? 7 * count : count);
}

/**
 * @param {string} first
 * @param {Period} period
 * @returns {Days}
 */
export function windowDays(first, period) {
  return { first, last: addDays(addWindows(first, period, 1), -1) };
}

/**
 * The first day of a window, from its label in an answer.
 * @param {string} label
 */
export function firstDayOf(label) {
  return `${label}-01-01`.slice(0, 10);
}

/**
 * The days that `from` or `to` stands for, or null if it is no date.
 * @param {string} written
 * @param {string} today
 * @returns {Days | null}
 */
export function readDays(written, today) {
  const bound = written
    .trim()
    .replace(/^today$/, "-0d")
    .replace(/^yesterday$/, "-1d");
  const ago = /^-(\d{1,5})d$/.exec(bound);
  if (ago) {
    return windowDays(addDays(today, -Number(ago[1])), "day");
  }
  const [, year, month, day] = /^([12]\d{3})(?:-(\d\d?)(?:-(\d\d?))?)?$/.exec(bound) ?? [];
  const first = `${year}-${(month ?? "1").padStart(2, "0")}-${(day ?? "1").padStart(2, "0")}`;
  if (!year || Number.isNaN(Date.parse(first)) || addDays(first, 0) !== first) {
    return null;
  }
  if (day) {
    return windowDays(first, "day");
  }
  return windowDays(first, month ? "month" : "year");
}
