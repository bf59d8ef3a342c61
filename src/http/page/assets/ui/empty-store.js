// What a store without events shows: how to fill it. It gives way to the view when the first event arrives.

import { link } from "../core/address.js";
import { get } from "../core/api.js";
import { curl, serverUrl, shellWord } from "../core/commands.js";
import { fill, h } from "../core/dom.js";
import { command } from "./command.js";

/** @import { Scene } from "../core/scene.js" */

const EVERY_MILLISECONDS = 2000;

/** @param {Scene} scene */
function refreshOnceFilled({ signal, refresh }) {
  async function check() {
    // The banner tells of a server that does not answer.
    const catalog = await get("catalog", signal).catch(() => null);
    if (catalog?.to) {
      refresh();
    }
  }
  const timer = setInterval(check, EVERY_MILLISECONDS);
  signal.addEventListener("abort", () => clearInterval(timer));
}

/**
 * Names this store: without that, the command would fill the one in the folder where it is run.
 * @param {Scene} scene
 */
async function importCommand({ signal }) {
  const ingest = await get("ingest", signal).catch(() => null);
  const target = ingest?.data ? `--data ${shellWord(ingest.data)}` : `--server ${shellWord(serverUrl())}`;
  return command(`tallyfold import events.csv ${target}`);
}

/** @param {Scene} scene */
export function emptyStore(scene) {
  const importing = h("div", { "aria-busy": "true" });
  importCommand(scene).then((element) => {
    fill(importing, element);
    importing.removeAttribute("aria-busy");
  });
  refreshOnceFilled(scene);
  const code = (/** @type {string} */ text) => h("code", {}, text);
  return h(
    "section",
    { id: "empty", class: "card welcome" },
    h("h2", {}, "No events yet"),
    h("p", {}, "The figures appear here as soon as the first one arrives."),
    h("h3", {}, "Send an event"),
    scene.access.needs_token && h("p", {}, "Set ", code("TOKEN"), " to the write token first."),
    command(`${curl("events", scene.access)} -d '{"user_id":"u-17","event":"login"}'`),
    h("h3", {}, "Or import a file"),
    h("p", {}, "JSON Lines, CSV or Parquet. Name other columns like this: ", code("--field user_id=customer"), "."),
    importing,
    h("h3", {}, "Or read from Kafka"),
    h("p", {}, "Set ", code("kafka.brokers"), " and restart. To look around first, run ", code("tallyfold demo"), "."),
    h(
      "p",
      {},
      "Sent some already? ",
      h("a", { href: link({ view: "health" }) }, "See whether they were rejected"),
      ".",
    ),
  );
}
