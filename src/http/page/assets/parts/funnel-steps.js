// A funnel as bars, each with links to those who reached it and those who dropped before it.

import { byValue, nobody } from "../charts/series.js";
import { h, name } from "../core/dom.js";
import { segmentLink, stepSegments } from "../core/drill.js";
import { count, duration, percent } from "../core/format.js";
import { readSteps } from "../core/language.js";
import { figure, numberColumns, pager, table } from "../ui/table.js";

/** @import { Answers, FunnelRow } from "../core/answers.js" */
/** @import { Question } from "../core/questions.js" */

/**
 * @param {string | null} segment
 * @param {string} text
 */
function linked(segment, text) {
  return segment ? h("a", { href: segmentLink(segment, { who: "people" }) }, text) : text;
}

/**
 * @param {Question} asked
 * @param {FunnelRow} row
 * @param {FunnelRow | undefined} above
 * @param {FunnelRow | undefined} before
 */
function stepItem(asked, row, above, before) {
  const steps = readSteps(asked.parameters.get("q") ?? "");
  const { reached, dropped } = steps ? stepSegments(asked, steps, row) : { reached: null, dropped: null };
  const lost = row.people === null || typeof above?.people !== "number" ? 0 : above.people - row.people;
  const bar = h("div", { class: "track" }, h("i", { class: "lost" }), h("i", { class: "kept" }));
  bar.style.setProperty("--kept", String(row.rate ?? 0));
  bar.style.setProperty("--entered", String(above?.rate ?? 0));
  const people = row.people ? linked(reached, count(row.people)) : figure(row.people, count);
  return h(
    "li",
    {},
    h(
      "div",
      { class: "heading" },
      h("span", { class: "ordinal" }, String(row.step)),
      name(row.name),
      h("b", { class: "people" }, people),
      h("span", { class: "rate" }, row.rate !== null && percent(row.rate)),
    ),
    bar,
    h(
      "p",
      { class: "note" },
      lost > 0 && h("span", { class: "drop" }, linked(dropped, `${count(lost)} dropped`)),
      above && row.median_seconds !== null && h("span", {}, `Median ${duration(row.median_seconds)} after step 1`),
      before &&
        h("span", {}, "Before: ", figure(before.people, count), before.rate !== null && `, ${percent(before.rate)}`),
    ),
  );
}

/**
 * @param {Answers["funnel"]} answer
 * @param {Answers["funnel"] | null} before
 * @param {Question} asked
 */
export function funnelSteps({ rows, complete }, before, asked) {
  if (rows.every((row) => row.people === 0)) {
    return nobody();
  }
  const funnels = h("div", { class: complete ? "funnels" : "funnels unfinished" });
  const groups = byValue(rows, (row) => (row.step === 1 ? row.people : 0));
  const more = pager(funnels, groups, ([value, own]) => {
    const items = own.map((row, index) => stepItem(asked, row, own[index - 1], before?.rows[index]));
    return h("div", {}, value !== "" && h("h3", {}, name(value)), h("ol", { class: "funnel" }, ...items));
  });
  const unfinished = h(
    "p",
    { class: "note" },
    h("small", { class: "tag" }, "unfinished"),
    " Those who entered last still have time, so the figures may rise.",
  );
  const startsWithPage = readSteps(asked.parameters.get("q") ?? "")?.[0]?.some((match) => match.kind === "viewed");
  const unlinked =
    "A segment cannot name those who viewed a page, so the first step and the drop after it have no link.";
  return h("div", {}, funnels, more, !complete && unfinished, startsWithPage && h("p", { class: "note" }, unlinked));
}

/**
 * @param {Answers["funnel"]} answer
 * @param {Answers["funnel"] | null} before
 */
export function funnelTable({ rows }, before) {
  const earlier = before ? ["People before", "Rate before"] : [];
  const columns = [{ title: "Step" }, ...numberColumns("People", "Rate", "Median time", ...earlier)];
  const rate = (/** @type {FunnelRow} */ row) => figure(row.people === null ? null : (row.rate ?? undefined), percent);
  return table("Funnel", columns, [...rows.entries()], ([index, row]) => {
    const twin = before?.rows[index];
    return [
      name(`${row.value === undefined ? "" : `${row.value}: `}${row.step}. ${row.name}`),
      figure(row.people, count),
      rate(row),
      figure(row.median_seconds ?? undefined, duration),
      ...(twin ? [figure(twin.people, count), rate(twin)] : []),
    ];
  });
}
