// The views, in the order of the menu. Each one's code is fetched when it is first opened.

import * as address from "../core/address.js";

/** @import { Scene } from "../core/scene.js" */
/** @import { IconName } from "../ui/icons.js" */

/**
 * @typedef {object} View
 * @property {IconName} name In the address, and of its icon.
 * @property {string} title
 * @property {boolean} [countsDays] It has no use for a period.
 * @property {boolean} [hasNoFilters] It is about the store, and so shows even while that is empty.
 * @property {() => Promise<{ render: (scene: Scene) => HTMLElement[] }>} load
 */

/** @type {View} */
const OVERVIEW = { name: "overview", title: "Overview", load: () => import("./overview.js") };

/** @type {View[]} */
export const VIEWS = [
  OVERVIEW,
  { name: "trends", title: "Trends", load: () => import("./trends.js") },
  { name: "lifecycle", title: "Lifecycle", load: () => import("./lifecycle.js") },
  { name: "retention", title: "Retention", load: () => import("./retention.js") },
  { name: "funnels", title: "Funnels", load: () => import("./funnels.js") },
  { name: "visitors", title: "Visitors", load: () => import("./visitors.js") },
  { name: "revenue", title: "Revenue", load: () => import("./revenue.js") },
  { name: "segments", title: "Segments", load: () => import("./segments.js") },
  { name: "user", title: "User", countsDays: true, load: () => import("./user.js") },
  { name: "leaderboards", title: "Leaderboards", countsDays: true, load: () => import("./leaderboards.js") },
  { name: "health", title: "Health", hasNoFilters: true, load: () => import("./health.js") },
];

export function currentView() {
  const name = address.get("view") || address.impliedView();
  return VIEWS.find((view) => view.name === name) ?? OVERVIEW;
}
