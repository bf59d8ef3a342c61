// Builds a funnel by picking. The text in the address is its only state, so typing and picking always agree.

import * as address from "../core/address.js";
import { button, h, name } from "../core/dom.js";
import { readCondition, readSteps, writeSteps } from "../core/language.js";
import * as choices from "../ui/choices.js";
import { addressSelect, chip, row, textEditor } from "../ui/controls.js";
import { icon } from "../ui/icons.js";
import { addPicker, valuePicker } from "../ui/picker.js";

/** @import { Child } from "../core/dom.js" */
/** @import { Match, Step } from "../core/language.js" */
/** @import { Scene } from "../core/scene.js" */
/** @import { Options } from "../ui/controls.js" */

/** As in the API. */
export const DEFAULT_WITHIN = "14d";
const MOST_STEPS = 16;

/** @type {Options} */
const WITHIN = [
  ["30m", "30 minutes"],
  ["1h", "1 hour"],
  ["1d", "1 day"],
  ["3d", "3 days"],
  ["7d", "7 days"],
  ["14d", "14 days"],
  ["30d", "30 days"],
  ["90d", "90 days"],
];

/**
 * Offers events and pages together.
 * @param {Scene} scene
 * @param {(match: Omit<Match, "conditions">) => void} take
 */
function matchPicking(scene, take) {
  const asEvent = (/** @type {string} */ label) => ({ value: `did:${label}`, label, hint: "event" });
  const asPage = (/** @type {string} */ label) => ({ value: `viewed:${label}`, label, hint: "page" });
  const events = [{ value: "did:", label: "Any event" }, ...scene.catalog.events.map(asEvent)];
  return {
    choices: () => events,
    later: async () => (await choices.pages(scene)).map((page) => asPage(page.value)),
    typed: (/** @type {string} */ text) => (text.startsWith("/") ? asPage(text) : asEvent(text)),
    pick(/** @type {string} */ value) {
      const [kind, text] = readCondition(value);
      take({ kind: kind === "viewed" ? "viewed" : "did", name: text || null });
    },
  };
}

/**
 * @param {Scene} scene
 * @param {Match} match
 * @param {string} key
 * @param {() => void} save
 */
function matchControls(scene, match, key, save) {
  const what = valuePicker({
    label: match.kind === "did" ? "Did" : "Viewed",
    key,
    current: match.name ?? "",
    fallback: "Any event",
    ...matchPicking(scene, (picked) => {
      Object.assign(match, picked);
      save();
    }),
  });
  const chips = match.conditions.map((condition) => {
    function remove() {
      match.conditions = match.conditions.filter((other) => other !== condition);
      save();
    }
    return chip(condition.join(": "), remove, `${key}-where`);
  });
  const where = addPicker({
    label: "Where",
    key: `${key}-where`,
    choices: () => choices.conditions(scene),
    pick(value) {
      match.conditions.push(readCondition(value));
      save();
    },
  });
  return [what, ...chips, Object.keys(scene.catalog.dimensions).length > 0 && where];
}

/**
 * @param {Scene} scene
 * @param {Step[]} steps Changed in place, and then saved.
 * @param {Step} step
 * @param {() => void} save
 */
function stepItem(scene, steps, step, save) {
  const index = steps.indexOf(step);
  const number = index + 1;
  /** @type {Child[]} */
  const controls = [];
  for (const [place, match] of step.entries()) {
    const key = `step-${number}-${place}`;
    const drop = () => {
      step.splice(place, 1);
      save();
    };
    const dropping = {
      class: "bare",
      "aria-label": `Remove alternative ${place + 1} of step ${number}`,
      "data-next-key": `step-${number}-0`,
    };
    controls.push(place > 0 && name("or"), ...matchControls(scene, match, key, save));
    controls.push(place > 0 && button(dropping, drop, icon("close")));
  }
  const either = matchPicking(scene, (picked) => {
    step.push({ ...picked, conditions: [] });
    save();
  });

  function moveUp() {
    steps.splice(index, 1);
    steps.splice(index - 1, 0, step);
    save();
  }

  function remove() {
    steps.splice(index, 1);
    save();
  }

  const moving = { class: "bare", "aria-label": `Move step ${number} up`, "data-next-key": `step-${index}-0` };
  const removing = { class: "bare", "aria-label": `Remove step ${number}`, "data-next-key": "Add a step" };
  return h(
    "li",
    {},
    h("span", { class: "ordinal" }, String(number)),
    row(...controls, addPicker({ label: "Or", key: `step-${number}-or`, ...either })),
    index > 0 && button(moving, moveUp, icon("up")),
    button(removing, remove, icon("close")),
  );
}

/** @param {Scene} scene */
export function funnelBuilder(scene) {
  const text = address.get("steps");
  const steps = readSteps(text);
  const save = () => address.go({ steps: writeSteps(steps ?? []) });
  const adding = matchPicking(scene, (picked) => {
    steps?.push([{ ...picked, conditions: [] }]);
    save();
  });
  const items = steps?.map((step) => stepItem(scene, steps, step, save)) ?? [];
  return h(
    "section",
    { id: "builder", class: "card builder", "aria-label": "Steps" },
    h("h2", {}, "Steps"),
    items.length > 0 && h("ol", { class: "terms" }, ...items),
    steps === null && h("p", { class: "note" }, "Correct the text to go on picking."),
    row(
      steps !== null && steps.length < MOST_STEPS && addPicker({ label: "Add a step", ...adding }),
      addressSelect("Within", "within", WITHIN, DEFAULT_WITHIN),
    ),
    textEditor({
      label: "The funnel as text",
      text,
      example: 'viewed("/pricing") then did(signup) then did(purchase)',
      action: "Show",
      apply: (typed) => address.go({ steps: typed }),
    }),
  );
}
