// A button that opens a panel beneath it. The browser closes it on Escape or a click elsewhere.

import { fill, h, uniqueId } from "../core/dom.js";

/** @import { Attributes, Child } from "../core/dom.js" */

const MARGIN = 8;

/**
 * @param {HTMLElement} panel
 * @param {HTMLElement} opener
 */
function place(panel, opener) {
  const box = opener.getBoundingClientRect();
  const furthest = document.documentElement.clientWidth - panel.offsetWidth - MARGIN;
  panel.style.left = `${scrollX + Math.max(MARGIN, Math.min(box.left, furthest))}px`;
  panel.style.top = `${scrollY + box.bottom + MARGIN / 2}px`;
}

/**
 * @param {object} options
 * @param {string} options.title The panel's name, for screen readers.
 * @param {Attributes} options.attributes Of the button.
 * @param {Child[]} options.face What the button shows.
 * @param {(close: () => void) => Child[]} options.content Made anew each time it opens.
 */
export function popover({ title, attributes, face, content }) {
  const id = uniqueId();
  const panel = h("div", { id, class: "popover", popover: true, role: "dialog", "aria-label": title, tabindex: -1 });
  const opener = h("button", { type: "button", popovertarget: id, "aria-haspopup": "dialog", ...attributes }, ...face);

  function close() {
    panel.hidePopover();
    opener.focus({ preventScroll: true });
  }

  opener.addEventListener("click", (event) => {
    if (panel.matches(":popover-open")) {
      return;
    }
    // Opened here and not by the browser, so that it is in place and has the focus before the next key.
    event.preventDefault();
    fill(panel, ...content(close));
    panel.showPopover();
    place(panel, opener);
    const first = panel.querySelector("[data-first]");
    (first instanceof HTMLElement ? first : panel).focus({ preventScroll: true });
    panel.scrollIntoView({ block: "nearest" });
  });
  panel.addEventListener("focusout", ({ relatedTarget }) => {
    if (relatedTarget instanceof Node && relatedTarget !== opener && !panel.contains(relatedTarget)) {
      panel.hidePopover();
    }
  });
  return h("span", { class: "with-popover" }, opener, panel);
}
