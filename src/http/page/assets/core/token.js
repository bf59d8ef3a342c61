// The token lives in this tab's session storage. Unlike a cookie, no other site can make the browser send it.

const KEY = "tallyfold-token";

/** Stands in where the browser's settings forbid storage. */
let inMemory = "";

export function savedToken() {
  try {
    return sessionStorage.getItem(KEY) ?? inMemory;
  } catch {
    return inMemory;
  }
}

/** @param {string} token */
export function saveToken(token) {
  try {
    sessionStorage.setItem(KEY, token);
  } catch {
    inMemory = token;
  }
}

export function forgetToken() {
  try {
    inMemory = "";
    sessionStorage.removeItem(KEY);
  } catch {
    // Then nothing was stored.
  }
}
