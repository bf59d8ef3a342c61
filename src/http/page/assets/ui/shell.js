// What surrounds every view: the menu, the heading and the state of ingest.

import { link } from "../core/address.js";
import { button, fill, h } from "../core/dom.js";
import { VIEWS } from "../views/index.js";
import { ingestBanner } from "./banner.js";
import { icon } from "./icons.js";

/** @import { Access } from "../core/answers.js" */
/** @import { View } from "../views/index.js" */

export class Shell {
  #closing = new AbortController();
  #menu = h("nav", { "aria-label": "Views" });
  #heading = h("h1", { tabindex: -1 });
  #bar = h("div");
  #content = h("div", { class: "view", "aria-busy": "true" });

  /**
   * @param {Access} access
   * @param {{ signOut: () => void, refresh: () => void }} actions
   */
  constructor(access, { signOut, refresh }) {
    const account = h(
      "div",
      { class: "account" },
      h("span", {}, access.access === "admin" ? "Admin token" : "Read token"),
      button({ class: "quiet" }, signOut, "Sign out"),
    );
    const brand = h("div", { class: "brand" }, h("img", { src: "page/icon.svg", alt: "" }), "Tallyfold");
    const skip = button({ class: "skip" }, () => this.#heading.focus(), "Skip to the view");
    const top = h(
      "div",
      { class: "top" },
      this.#heading,
      button({ class: "quiet" }, refresh, icon("refresh"), "Refresh"),
    );
    this.element = h(
      "div",
      { class: "shell" },
      h("header", { class: "side" }, skip, brand, this.#menu, access.needs_token && account),
      h("main", {}, ingestBanner(this.#closing.signal), top, this.#bar, this.#content),
    );
  }

  showLoading() {
    this.#content.setAttribute("aria-busy", "true");
  }

  /**
   * @param {View} view
   * @param {HTMLElement | null} bar
   * @param {HTMLElement[]} parts
   */
  show(view, bar, parts) {
    // Parts are short while they load. Without this, the page would shrink and lose its place.
    const reach = innerHeight - this.#content.getBoundingClientRect().top;
    this.#content.style.minHeight = scrollY > 0 ? `${reach}px` : "";
    document.title = `${view.title} · Tallyfold`;
    this.#heading.textContent = view.title;
    fill(this.#menu, ...VIEWS.map((each) => menuItem(each, each === view)));
    fill(this.#bar, bar);
    fill(this.#content, ...parts);
    this.#content.removeAttribute("aria-busy");
    const current = this.#menu.querySelector("[aria-current]");
    if (current instanceof HTMLElement) {
      this.#menu.scrollLeft = current.offsetLeft - (this.#menu.clientWidth - current.offsetWidth) / 2;
    }
  }

  /** As on a new page, so that a screen reader says where it is. */
  goToTop() {
    this.#content.style.minHeight = "";
    scrollTo(0, 0);
    this.#heading.focus({ preventScroll: true });
  }

  close() {
    this.#closing.abort();
  }
}

/**
 * @param {View} view
 * @param {boolean} isCurrent
 */
function menuItem({ name, title }, isCurrent) {
  const attributes = { href: link({ view: name }), "aria-current": isCurrent && "page", "data-key": `view-${name}` };
  return h("a", attributes, icon(name), title);
}
