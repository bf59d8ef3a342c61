// Says on every view when the figures may be behind, and keeps that up to date.

import { get } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { count } from "../core/format.js";
import { notice } from "./notices.js";

/** @import { Ingest } from "../core/answers.js" */

const EVERY_MILLISECONDS = 10_000;
/** A healthy reader of a busy topic is always somewhat behind. */
const NOTABLE_LAG = 10_000;

/** @param {Ingest} ingest */
export function ingestNotices({ problems, warnings, lag }) {
  const notices = [];
  for (const problem of problems) {
    notices.push(notice("error", h("strong", {}, "Figures may be out of date. "), problem));
  }
  for (const warning of warnings) {
    notices.push(notice("warning", warning));
  }
  if (lag >= NOTABLE_LAG) {
    const title = h("strong", {}, `Ingest is ${count(lag)} records behind. `);
    notices.push(notice("warning", title, "The latest figures will rise as it catches up."));
  }
  return notices;
}

/** @param {AbortSignal} signal Ends the watch. */
export function ingestBanner(signal) {
  const banner = h("div", { id: "banner", role: "status" });

  async function check() {
    const notices = await get("ingest", signal).then(ingestNotices, (error) => [
      notice("warning", h("strong", {}, "The state of ingest is not known. "), error.message),
    ]);
    // A screen reader would read the same words out again.
    if (notices.map((each) => each.textContent).join("") !== banner.textContent) {
      fill(banner, ...notices);
    }
  }

  const checkIfSeen = () => document.hidden || check();
  const timer = setInterval(checkIfSeen, EVERY_MILLISECONDS);
  signal.addEventListener("abort", () => clearInterval(timer));
  document.addEventListener("visibilitychange", checkIfSeen, { signal });
  check();
  return banner;
}
