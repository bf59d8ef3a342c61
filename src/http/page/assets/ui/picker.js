// Chooses one of any number of names, by searching them.

import { fill, h, name, uniqueId } from "../core/dom.js";
import { count } from "../core/format.js";
import { icon } from "./icons.js";
import { popover } from "./popover.js";

/** @import { Child } from "../core/dom.js" */

/** @typedef {{ value: string, label: string, hint?: string }} Choice */

/**
 * @typedef {object} Picking
 * @property {string} label
 * @property {string} [key] Tells it from others with the same label.
 * @property {() => Choice[]} choices
 * @property {() => Promise<Choice[]>} [later] Further ones, which the server has to be asked for.
 * @property {(value: string) => void} pick
 * @property {(text: string) => Choice} [typed] Offers what was typed, where the choices may not be all there is.
 */

/** The search covers every name. Only the list on the screen stops here. */
const MOST_LISTED = 100;

/**
 * @param {Choice[]} all
 * @param {string} text
 */
function search(all, text) {
  const words = text.toLowerCase().split(/\s+/);
  const found = all.filter(({ label, hint = "" }) => {
    const searched = `${hint}:${label}`.toLowerCase();
    return words.every((word) => searched.includes(word));
  });
  // Otherwise a name that is part of many others could not be reached.
  return found.sort((a, b) => Number(b.label === text) - Number(a.label === text));
}

/**
 * @param {Picking} picking
 * @param {() => void} close
 */
function searchPanel({ label, choices, later, pick, typed }, close) {
  const list = h("div", { id: uniqueId(), class: "choices", role: "listbox", "aria-label": label, tabindex: -1 });
  const status = h("p", { class: "note", role: "status" });
  const input = h("input", {
    type: "text",
    role: "combobox",
    placeholder: typed ? "Search, or type your own" : "Search",
    autocomplete: "off",
    "aria-label": "Search",
    "aria-expanded": "true",
    "aria-controls": list.id,
    "data-first": true,
  });
  let all = choices();
  let pending = later ? "Loading more…" : "";
  /** @type {Choice[]} */
  let listed = [];
  let active = 0;

  /** @param {Choice | undefined} choice */
  function choose(choice) {
    if (choice) {
      close();
      pick(choice.value);
    }
  }

  /** @param {number} index */
  function activate(index) {
    list.children[active]?.setAttribute("aria-selected", "false");
    active = Math.max(0, Math.min(index, listed.length - 1));
    const option = list.children[active];
    option?.setAttribute("aria-selected", "true");
    input.setAttribute("aria-activedescendant", option?.id ?? "");
    return option;
  }

  /** @param {Choice} choice */
  function option(choice) {
    const hint = choice.hint !== undefined && h("small", {}, choice.hint);
    const element = h("div", { id: uniqueId(), role: "option", "aria-selected": "false" }, name(choice.label), hint);
    element.addEventListener("click", () => choose(choice));
    return element;
  }

  function update() {
    const text = input.value.trim();
    const found = search(all, text);
    listed = found.slice(0, MOST_LISTED);
    if (typed && text !== "" && found[0]?.label !== text) {
      listed.push(typed(text));
    }
    fill(list, ...listed.map(option));
    list.hidden = listed.length === 0;
    list.scrollTop = 0;
    activate(0);
    if (found.length > MOST_LISTED) {
      status.textContent = `${count(found.length - MOST_LISTED)} more. Type to search them all.`;
    } else {
      status.textContent = pending || (listed.length === 0 ? "The store has no such name." : "");
    }
  }

  input.addEventListener("input", update);
  input.addEventListener("keydown", (event) => {
    if (event.key === "ArrowDown" || event.key === "ArrowUp") {
      event.preventDefault();
      activate(active + (event.key === "ArrowDown" ? 1 : -1))?.scrollIntoView({ block: "nearest" });
    } else if (event.key === "Enter" && !event.isComposing) {
      event.preventDefault();
      choose(listed[active]);
    }
  });
  later?.().then(
    (loaded) => {
      const wasActive = active;
      all = [...all, ...loaded];
      pending = "";
      update();
      activate(wasActive);
    },
    (error) => {
      pending = error.message;
      update();
    },
  );
  update();
  return [input, list, status];
}

/**
 * @param {Picking} picking
 * @param {string} style
 * @param {Child[]} face
 */
function picker(picking, style, face) {
  const attributes = { class: style, "data-key": picking.key ?? picking.label };
  return popover({ title: picking.label, attributes, face, content: (close) => searchPanel(picking, close) });
}

/**
 * Shows what is chosen, or else `fallback`.
 * @param {Picking & { current: string, fallback: string }} picking
 */
export function valuePicker(picking) {
  const { label, current, fallback } = picking;
  const face = [h("span", { class: "label" }, label), " ", name(current || fallback), icon("down")];
  return picker(picking, current ? "control chosen" : "control", face);
}

/**
 * Adds to a list.
 * @param {Picking} picking
 */
export function addPicker(picking) {
  return picker(picking, "control add", [icon("plus"), picking.label]);
}
