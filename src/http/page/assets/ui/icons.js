// Small line drawings. Each stands beside a text or in a labelled button, so screen readers skip it.

import { svg } from "../core/dom.js";

const PATHS = {
  overview: "M2.5 2.5h4.5v6H2.5zM9.5 2.5h4v3h-4zM9.5 8h4v5.5h-4zM2.5 11h4.5v2.5H2.5z",
  trends: "M2 12l4-5 3 3 5-6",
  lifecycle: "M2 9.5h12M4 7V4M8 7V2M12 7V4.5M4 12v1M8 12v2M12 12v1",
  retention: "M2.5 3h11M2.5 6.3h8M2.5 9.7h5M2.5 13h2",
  funnels: "M2 3h12L9.5 8.5V13l-3-1.5v-3z",
  visitors: "M2 8a6 6 0 1 0 12 0A6 6 0 0 0 2 8h12M8 2c-3.5 3.5-3.5 8.5 0 12 3.5-3.5 3.5-8.5 0-12",
  revenue: "M1.5 4h13v8h-13zM6.5 8a1.5 1.5 0 1 0 3 0 1.5 1.5 0 0 0-3 0",
  segments: "M1.5 8a4 4 0 1 0 8 0 4 4 0 0 0-8 0M6.5 8a4 4 0 1 0 8 0 4 4 0 0 0-8 0",
  user: "M5.5 5a2.5 2.5 0 1 0 5 0 2.5 2.5 0 0 0-5 0M3 13.5c.5-4.5 9.5-4.5 10 0",
  leaderboards: "M2 13.5V7h4M6 13.5V3h4v10.5M10 9h4v4.5H2",
  health: "M1.5 8h3l2-5 3 10 2-5h3",
  calendar: "M2.5 3.5h11v10h-11zM2.5 6.5h11M5.5 2v2M10.5 2v2",
  close: "M4.5 4.5l7 7M11.5 4.5l-7 7",
  down: "M4.5 6.5L8 10l3.5-3.5",
  up: "M8 13V3M4 7l4-4 4 4",
  info: "M2 8a6 6 0 1 0 12 0A6 6 0 0 0 2 8M8 7.5V11M8 5.2v.1",
  plus: "M8 3.5v9M3.5 8h9",
  refresh: "M13 9a5 5 0 1 1-1-4l1.5 1.5M13.5 3v3.5H10",
  warning: "M8 2.5l6 11H2zM8 7v3M8 11.7v.1",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export function icon(name) {
  return svg("svg", { class: "icon", viewBox: "0 0 16 16", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));
}
