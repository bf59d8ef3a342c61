// A name on a bar, for the rows of a ranking.

import { h } from "../core/dom.js";

/** @import { Child } from "../core/dom.js" */

/**
 * @param {number} share Of the longest bar.
 * @param {Child} content
 */
export function meter(share, content) {
  const element = h("div", { class: "meter" }, content);
  element.style.setProperty("--share", String(share || 0));
  return element;
}
