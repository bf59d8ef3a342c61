// What the pickers offer.

import { ask, question } from "../core/questions.js";

/** @import { Scene } from "../core/scene.js" */
/** @import { Choice } from "./picker.js" */

/**
 * @param {string} value
 * @returns {Choice}
 */
export function plain(value) {
  return { value, label: value };
}

/**
 * @param {Scene} scene
 * @returns {Choice[]}
 */
export function events({ catalog }, any = "") {
  return [{ value: any, label: "Any event" }, ...catalog.events.map(plain)];
}

/**
 * Each is `dimension:value`.
 * @param {Scene} scene
 */
export function conditions({ catalog }) {
  /** @type {Choice[]} */
  const choices = [];
  for (const [dimension, values] of Object.entries(catalog.dimensions)) {
    for (const value of values) {
      choices.push({ value: `${dimension}:${value}`, label: value, hint: dimension });
    }
  }
  return choices;
}

/**
 * @param {Scene} scene
 * @returns {Choice[]}
 */
export function breakdowns({ catalog }) {
  return [
    { value: "", label: "None" },
    plain("event"),
    ...Object.keys(catalog.dimensions).map((value) => ({ value, label: value, hint: "dimension" })),
    ...(catalog.traits ?? []).map((label) => ({ value: `trait:${label}`, label, hint: "trait" })),
  ];
}

/**
 * The catalogue has no pages, so these are the range's largest.
 * @param {Scene} scene
 */
export async function pages(scene) {
  const { rows } = await ask(scene, question(scene, "pages", { without: ["where"], set: { limit: "1000" } }));
  return (rows ?? []).map((row) => plain(row.page));
}

/**
 * Nor has it the values of traits, so these are those of everybody who was active in the newest year.
 * @param {Scene} scene
 * @param {string} trait
 */
export async function traitValues(scene, trait) {
  const set = { by: `trait:${trait}`, period: "year", from: scene.catalog.to, to: scene.catalog.to };
  const { rows } = await ask(scene, question(scene, "active", { without: ["event", "where", "segment"], set }));
  return rows.map((row) => plain(row.value ?? ""));
}
