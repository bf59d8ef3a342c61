// Reads a chart's exact values, by pointer, touch or keyboard.
// To a screen reader the chart is a slider, so the arrow keys move along it and each stop is read out.

import { fill, h, name, svg } from "../core/dom.js";
import { figure } from "../ui/table.js";
import { colorOf } from "./colors.js";

/** @import { Chart } from "./chart.js" */
/** @import { Scale } from "./scale.js" */

/**
 * @param {Chart} chart
 * @param {number} index
 */
function reading(chart, index) {
  const lines = [];
  for (const series of chart.series) {
    const value = series.values[index];
    if (value !== undefined) {
      const title = series.names?.[index] ?? series.name;
      const spoken = `${title}: ${value === null ? "unknown" : chart.write(value)}`;
      lines.push({ title, value, spoken, color: colorOf(series) });
    }
  }
  const label = chart.labels[index];
  const state = label?.isToCome ? " (yet to come)" : "";
  return { heading: `${label?.long}${label?.isUnfinished ? " (unfinished)" : state}`, lines };
}

export class Cursor {
  /** Drawn over the marks. */
  layer = svg("g", { class: "cursor" });
  tip = h("div", { class: "tip", hidden: true });
  /** @type {Scale | null} */
  scale = null;
  #chart;
  #plot;
  #index = 0;

  /**
   * @param {Chart} chart
   * @param {HTMLElement} plot
   */
  constructor(chart, plot) {
    this.#chart = chart;
    this.#plot = plot;
    plot.tabIndex = 0;
    plot.role = "slider";
    plot.ariaLabel = chart.title;
    plot.ariaValueMin = "1";
    plot.ariaValueMax = String(chart.labels.length);
    this.#moveTo(chart.labels.findLastIndex((label) => !label.isToCome));
    plot.addEventListener("pointerdown", (event) => this.#point(event));
    plot.addEventListener("pointermove", (event) => this.#point(event));
    // A finger leaves as soon as it has tapped, and its reading should stay.
    plot.addEventListener("pointerleave", (event) => event.pointerType === "touch" || this.hide());
    plot.addEventListener("pointercancel", () => this.hide());
    plot.addEventListener("keydown", (event) => this.#press(event));
    plot.addEventListener("focus", () => this.#show());
    plot.addEventListener("blur", () => this.hide());
  }

  hide() {
    this.tip.hidden = true;
    fill(this.layer);
  }

  /** @param {PointerEvent} event */
  #point(event) {
    if (this.scale) {
      const x = event.clientX - this.#plot.getBoundingClientRect().left;
      this.#moveTo(Math.floor((x - this.scale.left) / this.scale.band));
      this.#show();
    }
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    /** @type {Record<string, number>} */
    const steps = {
      ArrowLeft: -1,
      ArrowDown: -1,
      ArrowRight: 1,
      ArrowUp: 1,
      PageDown: -7,
      PageUp: 7,
      Home: -Infinity,
      End: Infinity,
    };
    const step = steps[event.key];
    if (event.key === "Escape") {
      this.hide();
    } else if (step !== undefined && !event.altKey) {
      event.preventDefault();
      this.#moveTo(this.#index + step);
      this.#show();
    }
  }

  /** @param {number} index */
  #moveTo(index) {
    this.#index = Math.max(0, Math.min(index, this.#chart.labels.length - 1));
    const { heading, lines } = reading(this.#chart, this.#index);
    this.#plot.ariaValueNow = String(this.#index + 1);
    this.#plot.ariaValueText = [heading, ...lines.map((line) => line.spoken)].join("; ");
  }

  #show() {
    if (!this.scale) {
      return;
    }
    const { y, top, bottom, width } = this.scale;
    const x = this.scale.x(this.#index);
    const { heading, lines } = reading(this.#chart, this.#index);
    fill(this.layer, svg("line", { x1: x, x2: x, y1: top, y2: bottom }));
    fill(this.tip, h("strong", {}, heading));
    for (const { title, value, color } of lines) {
      const written = h("b", {}, figure(value, this.#chart.write));
      this.tip.append(h("div", {}, h("i", { class: `swatch ${color}` }), name(title), written));
      if (value !== null && this.#chart.kind === "lines") {
        this.layer.append(svg("circle", { class: `dot ${color}`, cx: x, cy: y(value), r: 4 }));
      }
    }
    this.tip.hidden = false;
    const beside = x > width / 2 ? x - this.tip.offsetWidth - 12 : x + 12;
    this.tip.style.left = `${Math.max(0, Math.min(beside, width - this.tip.offsetWidth))}px`;
  }
}
