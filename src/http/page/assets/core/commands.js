// The commands that ask a question from a terminal.

import { pathOf } from "./questions.js";

/** @import { Access } from "./answers.js" */
/** @import { Question } from "./questions.js" */

/**
 * One word for a POSIX shell.
 * @param {string} text
 */
export function shellWord(text) {
  return /^[\w./:@,+=-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

export function serverUrl() {
  return new URL(".", location.href).href.replace(/\/$/, "");
}

/**
 * The token itself is never shown, as commands get pasted into chats.
 * @param {string} path Under `v1/`.
 * @param {Access} access
 */
export function curl(path, access) {
  const header = access.needs_token ? ' -H "Authorization: Bearer $TOKEN"' : "";
  return `curl${header} ${shellWord(`${serverUrl()}/v1/${path}`)}`;
}

/**
 * @param {Question} asked
 * @param {Access} access
 */
export function commandsFor(asked, access) {
  const words = ["tallyfold", "query", asked.name, "--server", serverUrl()];
  for (const [name, value] of asked.parameters) {
    const flag = `--${name.replaceAll("_", "-")}`;
    words.push(...(value.startsWith("-") ? [`${flag}=${value}`] : [flag, value]));
  }
  if (asked.id) {
    words.push(...(asked.id.startsWith("-") ? ["--", asked.id] : [asked.id]));
  }
  return [curl(pathOf(asked), access), words.map(shellWord).join(" ")];
}
