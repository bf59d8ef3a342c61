// Active users or events over time, by any breakdown.

import * as address from "../core/address.js";
import { question } from "../core/questions.js";
import { activeCard } from "../parts/activity.js";
import { ABOUT } from "../parts/definitions.js";
import { addressSelect, chosen, toggles } from "../ui/controls.js";
import { soFar, tile, tiles } from "../ui/tile.js";

/** @import { Scene } from "../core/scene.js" */

/**
 * @param {Scene} scene
 * @param {string} title
 * @param {"users" | "events"} metric
 */
function totalTile(scene, title, metric) {
  return tile(scene, {
    title,
    about: metric === "users" ? ABOUT.activeInRange : ABOUT.events,
    question: question(scene, "active", { besides: ["by"] }),
    pick: (answer) => answer.total[metric],
    note: soFar,
  });
}

/** @param {Scene} scene */
export function render(scene) {
  const isDaily = scene.period === "day";
  const controls = [
    toggles("Figure", "metric", [
      ["users", `Active ${scene.noun}`],
      ["events", "Events"],
    ]),
    toggles("Shape", "shape", [
      ["lines", "Lines"],
      ["bars", "Bars"],
    ]),
    isDaily &&
      addressSelect("Each day covers", "rolling", [
        ["", "Itself"],
        ["7", "7 days"],
        ["30", "30 days"],
      ]),
  ];
  return [
    tiles(totalTile(scene, `Active ${scene.noun}`, "users"), totalTile(scene, "Events", "events")),
    activeCard(scene, {
      metric: chosen("metric", ["users", "events"]),
      kind: chosen("shape", ["lines", "bars"]),
      rolling: isDaily ? address.get("rolling") : "",
      controls,
    }),
  ];
}
