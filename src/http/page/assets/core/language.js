// Writes and takes apart the text of segments and funnels, for the builders and for links. Only the server judges it.

/** @import { Days } from "./dates.js" */

/** @typedef {[dimension: string, value: string]} Condition */
/** @typedef {{ kind: "did" | "viewed", name: string | null, conditions: Condition[] }} Match Null is any event. */
/** @typedef {Match[]} Step Any of these. */

const TOKEN = /"(?:[^"\\]|\\.)*"|[(),="]|[^\s(),="]+/g;

/** @param {string} text */
export function quote(text) {
  return /^[\w$.-]+$/.test(text) ? text : JSON.stringify(text);
}

/**
 * @param {string} where As the address has it: `dimension:value`.
 * @returns {Condition}
 */
export function readCondition(where) {
  const [dimension = "", ...rest] = where.split(":");
  return [dimension, rest.join(":")];
}

/** @param {Days} days */
export function writeDays({ first, last }) {
  return first === last ? first : `${first}..${last}`;
}

/**
 * What stands between the parentheses of `did`.
 * @param {string | null} event
 * @param {string} range
 * @param {Condition[]} conditions
 */
export function writeArguments(event, range, conditions) {
  const parts = [event ? quote(event) : "*", range];
  for (const [dimension, value] of conditions) {
    parts.push(`${quote(dimension)}=${quote(value)}`);
  }
  return parts.filter((part) => part !== "").join(", ");
}

/** @param {Step[]} steps */
export function writeSteps(steps) {
  const writeMatch = (/** @type {Match} */ match) =>
    `${match.kind}(${writeArguments(match.name, "", match.conditions)})`;
  return steps.map((step) => step.map(writeMatch).join(" or ")).join(" then ");
}

/**
 * Cuts a text at those of the keywords that are outside all parentheses.
 * @param {string} text
 * @param {string[]} keywords
 * @returns {{ keyword: string, text: string }[]} Each part, with the keyword before it.
 */
export function split(text, keywords) {
  const parts = [];
  let keyword = "";
  let start = 0;
  let depth = 0;
  for (const { 0: token, index } of text.matchAll(TOKEN)) {
    if (token === "(") {
      depth += 1;
    } else if (token === ")") {
      depth -= 1;
    } else if (depth === 0 && keywords.includes(token.toLowerCase())) {
      parts.push({ keyword, text: text.slice(start, index).trim() });
      keyword = token.toLowerCase();
      start = index + token.length;
    }
  }
  parts.push({ keyword, text: text.slice(start).trim() });
  return parts;
}

/**
 * Those who are in all of the segments. Empty ones are left out.
 * @param {string[]} segments
 */
export function allOf(...segments) {
  const given = segments.filter((segment) => segment.trim() !== "");
  const isLoose = (/** @type {string} */ segment) => given.length > 1 && split(segment, ["or", "xor"]).length > 1;
  return given.map((segment) => (isLoose(segment) ? `(${segment})` : segment)).join(" and ");
}

/**
 * @param {string | undefined} token
 * @returns {string} Throws unless it is a bare word or a JSON string.
 */
function readName(token) {
  if (token === undefined || /^[(),=]$/.test(token)) {
    throw new SyntaxError("expected a name");
  }
  return token.startsWith('"') ? JSON.parse(token) : token;
}

/**
 * @param {string} text
 * @returns {Match}
 */
function readMatch(text) {
  const [word, open, first, ...rest] = text.match(TOKEN) ?? [];
  const kind = word?.toLowerCase();
  if ((kind !== "did" && kind !== "viewed") || open !== "(" || rest.pop() !== ")") {
    throw new SyntaxError("expected did(…) or viewed(…)");
  }
  /** @type {Condition[]} */
  const conditions = [];
  while (rest.length > 0) {
    const [comma, dimension, equals, value] = rest.splice(0, 4);
    if (comma !== "," || equals !== "=") {
      throw new SyntaxError("expected dimension=value");
    }
    conditions.push([readName(dimension), readName(value)]);
  }
  return { kind, name: kind === "did" && first === "*" ? null : readName(first), conditions };
}

/**
 * A funnel's steps, or null if the text has a mistake.
 * @param {string} text
 * @returns {Step[] | null}
 */
export function readSteps(text) {
  if (text.trim() === "") {
    return [];
  }
  try {
    return split(text, ["then"]).map((step) => {
      const bare = step.text.replace(/^\((.*)\)$/s, "$1");
      return split(bare, ["or"]).map((match) => readMatch(match.text));
    });
  } catch {
    return null;
  }
}
