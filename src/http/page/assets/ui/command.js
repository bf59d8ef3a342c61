// A command, ready to copy.

import { button, h } from "../core/dom.js";

/** @param {string} text */
export function command(text) {
  const code = h("code", {}, text);

  async function copy() {
    try {
      await navigator.clipboard.writeText(text);
      action.textContent = "Copied";
    } catch {
      // A page without TLS has no clipboard.
      getSelection()?.selectAllChildren(code);
      action.textContent = "Selected";
    }
  }

  const action = button({ class: "quiet", "aria-live": "polite" }, copy, "Copy");
  return h("div", { class: "command" }, h("pre", {}, code), action);
}
