// Answers that are not read as one piece of JSON: files to save, and a segment's stream of ids.

import { request } from "./api.js";
import { pathOf } from "./questions.js";

/** @import { Question } from "./questions.js" */

/**
 * Saves the server's own CSV. A plain link could not carry the token.
 * @param {Question} asked
 */
export async function downloadCsv(asked) {
  const parameters = new URLSearchParams(asked.parameters);
  parameters.set("format", "csv");
  const response = await request(pathOf({ ...asked, parameters }));
  const name = [asked.name, parameters.get("from"), parameters.get("to")].filter(Boolean).join("_");
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await response.blob());
  link.download = `${name}.csv`;
  link.click();
  // Some browsers read the blob only once the visitor has chosen a folder.
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/**
 * The first ids of a segment, which may have millions.
 * @param {Question} asked
 * @param {number} most
 * @param {AbortSignal} signal
 */
export async function firstIds(asked, most, signal) {
  const response = await request(pathOf(asked), signal);
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let text = "";
  while (reader && text.split("\n", most + 1).length <= most) {
    const piece = await reader.read();
    if (piece.done) {
      break;
    }
    text += piece.value;
  }
  await reader?.cancel();
  const lines = text.split("\n", most).filter((line) => line !== "");
  return {
    ids: lines.map((line) => String(JSON.parse(line))),
    count: Number(response.headers.get("x-total-count")),
    guests: Number(response.headers.get("x-guests-left-out")),
  };
}
