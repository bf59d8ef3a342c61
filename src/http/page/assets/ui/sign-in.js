// Asks for a token, and keeps it once the server has said that it can read.

import { ApiError, request } from "../core/api.js";
import { fill, form, h } from "../core/dom.js";
import { saveToken } from "../core/token.js";
import { notice } from "./notices.js";

const UNKNOWN = "The server does not know this token. Check that you copied all of it.";

/**
 * Why a token will not do, or nothing.
 * @param {string} token
 */
async function objection(token) {
  // A header can carry no other characters.
  if (!/^[ -~]+$/.test(token)) {
    return UNKNOWN;
  }
  try {
    const { access } = await (await request("access", undefined, token)).json();
    return access === "write"
      ? "This is the write token, which only sends events. Use the read or the admin token."
      : "";
  } catch (error) {
    return error instanceof ApiError && error.status !== 401 ? error.message : UNKNOWN;
  }
}

/**
 * @param {string} reason Why the last session ended, if not by the visitor's choice.
 * @param {() => void} whenSignedIn
 */
export function signInScreen(reason, whenSignedIn) {
  const input = h("input", { type: "password", name: "token", autocomplete: "current-password", required: true });
  const message = h("div", { role: "alert" }, reason !== "" && notice("warning", reason));

  async function signIn() {
    const token = input.value.trim();
    const problem = await objection(token);
    if (problem) {
      fill(message, notice("error", problem));
      input.select();
      return;
    }
    saveToken(token);
    whenSignedIn();
  }

  return h(
    "main",
    { class: "gate" },
    h("img", { src: "page/icon.svg", alt: "" }),
    h("h1", {}, "Sign in to Tallyfold"),
    h(
      "p",
      {},
      "Whoever runs this server has the tokens. The read token opens counts, and the admin token single users too.",
    ),
    form(
      {},
      signIn,
      h("label", { class: "field" }, "Token", input),
      message,
      h("button", { class: "primary" }, "Sign in"),
    ),
    h("p", { class: "note" }, "The token is kept in this tab, until you close it or sign out."),
  );
}
