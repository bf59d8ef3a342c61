// How numbers and dates are written. The page is in English, and so are they, whatever the browser's language.

import { firstDayOf } from "./dates.js";

/** @import { Figure } from "./answers.js" */
/** @import { Days, Period } from "./dates.js" */
/** @typedef {(value: number) => string} Format */

const MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
const WEEKDAYS = ["Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"];

/**
 * @param {Intl.NumberFormatOptions} options
 * @returns {Format}
 */
function numbers(options) {
  const { format } = new Intl.NumberFormat("en-US", options);
  return (value) => format(value).replace("-", "−");
}

export const count = numbers({ maximumFractionDigits: 0 });
export const compact = numbers({ notation: "compact", maximumSignificantDigits: 3 });
export const percent = numbers({ style: "percent", minimumFractionDigits: 1, maximumFractionDigits: 1 });
export const roundPercent = numbers({ style: "percent", maximumFractionDigits: 1 });
export const change = numbers({ style: "percent", maximumFractionDigits: 1, signDisplay: "exceptZero" });
/** Sums are exact to six places, and none is dropped. */
export const money = numbers({ minimumFractionDigits: 2, maximumFractionDigits: 6 });
export const averageMoney = numbers({
  minimumFractionDigits: 2,
  maximumFractionDigits: 2,
  minimumSignificantDigits: 1,
  maximumSignificantDigits: 2,
  roundingPriority: "morePrecision",
});

/** @type {Format} */
export function estimate(value) {
  return value === 0 ? "0" : `≈${count(value)}`;
}

/**
 * In its two largest units, such as `3h 20m`.
 * @type {Format}
 */
export function duration(seconds) {
  const whole = Math.round(seconds);
  const parts = [
    `${Math.floor(whole / 86_400)}d`,
    `${Math.floor(whole / 3600) % 24}h`,
    `${Math.floor(whole / 60) % 60}m`,
    `${whole % 60}s`,
  ];
  const largest = parts.findIndex((part) => !part.startsWith("0"));
  const shown = parts.slice(largest, largest + 2).filter((part) => !part.startsWith("0"));
  return shown.join(" ") || "0s";
}

/** @type {Format} */
export function bytes(size) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(size, 1)) / 10), units.length - 1);
  return `${(size / 1024 ** power).toFixed(power === 0 ? 0 : 1)} ${units[power]}`;
}

/**
 * One of an answer's figures over another.
 * @param {Figure} part
 * @param {Figure} whole
 */
export function ratio(part, whole) {
  return part === null || !whole ? null : part / whole;
}

/** @param {string} text */
export function capital(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/**
 * @param {number} number
 * @param {string} noun
 */
export function plural(number, noun) {
  return `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
}

/** @param {string} day */
export function month(day) {
  return `${MONTHS[Number(day.slice(5, 7)) - 1]} ${day.slice(0, 4)}`;
}

/** @param {string} day */
export function shortDate(day) {
  return `${Number(day.slice(8, 10))} ${MONTHS[Number(day.slice(5, 7)) - 1]}`;
}

/** @param {string} day */
export function date(day) {
  return `${shortDate(day)} ${day.slice(0, 4)}`;
}

/** @param {Days} range */
export function days({ first, last }) {
  if (first === last) {
    return date(first);
  }
  return `${first.slice(0, 4) === last.slice(0, 4) ? shortDate(first) : date(first)} – ${date(last)}`;
}

/**
 * @param {string} instant
 * @param {string} timezone
 */
export function moment(instant, timezone) {
  const [day = "", time = ""] = new Date(instant).toLocaleString("sv-SE", { timeZone: timezone }).split(" ");
  return { day, time, text: `${date(day)}, ${time}` };
}

/**
 * A window's name in full, and as it fits an axis.
 * @param {string} label
 * @param {Period} period
 */
export function windowName(label, period) {
  const day = firstDayOf(label);
  switch (period) {
    case "hour":
      return { long: `${date(day)}, ${label.slice(11, 16)}`, short: `${shortDate(day)} ${label.slice(11, 16)}` };
    case "day":
      return { long: `${WEEKDAYS[new Date(day).getUTCDay()]} ${date(day)}`, short: shortDate(day) };
    case "week":
      return { long: `Week of ${date(day)}`, short: shortDate(day) };
    case "month":
      return { long: month(day), short: month(day) };
    default:
      return { long: label, short: label };
  }
}
