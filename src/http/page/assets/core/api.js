// Requests to the API. Every address is relative, so that the page works behind a proxy's prefix.

import { savedToken } from "./token.js";

/** A browser opens six connections to a server. One stays free for the page's own files. */
const MOST_AT_ONCE = 5;
/** A server that is busy with other people's questions says 429, and usually has room a moment later. */
const RETRY_MILLISECONDS = [50, 150, 400, 1000, 2000];
/** For so long, a redraw of the same view reuses an answer. */
const FRESH_MILLISECONDS = 60_000;

export class ApiError extends Error {
  /**
   * @param {number} status 0 where the server was not reached.
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

let whenUnauthorized = () => {};

/** @param {() => void} action */
export function onUnauthorized(action) {
  whenUnauthorized = action;
}

let running = 0;
/** @type {(() => void)[]} */
const waiting = [];

/**
 * @param {string} url
 * @param {RequestInit} options
 */
async function fetchInTurn(url, options) {
  if (running < MOST_AT_ONCE) {
    running += 1;
  } else {
    await new Promise((resolve) => waiting.push(() => resolve(null)));
  }
  try {
    return await fetch(url, options);
  } catch {
    options.signal?.throwIfAborted();
    throw new ApiError(0, "The server cannot be reached.");
  } finally {
    const next = waiting.shift();
    if (next) {
      next();
    } else {
      running -= 1;
    }
  }
}

/**
 * A successful response, or else an `ApiError`.
 * @param {string} path Under `v1/`, with its query string.
 * @param {AbortSignal} [signal]
 */
export async function request(path, signal, token = savedToken()) {
  // This tells the server not to have the browser ask for a password.
  const headers = new Headers({ "X-Requested-With": "fetch" });
  if (token) {
    headers.set("Authorization", `Bearer ${token}`);
  }
  /** @type {RequestInit} */
  const options = { signal, cache: "no-store", headers };
  let response = await fetchInTurn(`v1/${path}`, options);
  for (const pause of RETRY_MILLISECONDS) {
    if (response.status !== 429) {
      break;
    }
    await new Promise((resolve) => setTimeout(resolve, pause * (1 + Math.random())));
    response = await fetchInTurn(`v1/${path}`, options);
  }
  if (response.ok) {
    return response;
  }
  // A proxy's error is not JSON.
  const body = await response.json().catch(() => null);
  if (response.status === 401 && token === savedToken()) {
    whenUnauthorized();
  }
  throw new ApiError(response.status, body?.error ?? `The server answered with status ${response.status}.`);
}

/**
 * @param {string} path
 * @param {AbortSignal} [signal]
 */
export async function get(path, signal) {
  return (await request(path, signal)).json();
}

/** @type {Map<string, { answer: Promise<any>, signal: AbortSignal, askedAt: number, hasArrived: boolean }>} */
const answers = new Map();

/**
 * Like `get`, but parts that ask the same share one answer.
 * @param {string} path
 * @param {AbortSignal} signal
 */
export function getShared(path, signal) {
  for (const [key, entry] of answers) {
    if (Date.now() - entry.askedAt > FRESH_MILLISECONDS || (entry.signal.aborted && !entry.hasArrived)) {
      answers.delete(key);
    }
  }
  const known = answers.get(path);
  if (known) {
    return known.answer;
  }
  const entry = { answer: get(path, signal), signal, askedAt: Date.now(), hasArrived: false };
  answers.set(path, entry);
  entry.answer.then(
    () => {
      entry.hasArrived = true;
    },
    () => answers.get(path) === entry && answers.delete(path),
  );
  return entry.answer;
}

export function forgetAnswers() {
  answers.clear();
}
