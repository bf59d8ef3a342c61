// Starts the page: signs in, and then draws whatever the address says, each time that it changes.

import { onChange, watchLinks } from "./core/address.js";
import { ApiError, forgetAnswers, get, onUnauthorized } from "./core/api.js";
import { h, keepingFocus } from "./core/dom.js";
import { makeScene } from "./core/scene.js";
import { forgetToken, savedToken } from "./core/token.js";
import { emptyStore } from "./ui/empty-store.js";
import { filterBar } from "./ui/filter-bar.js";
import { failure } from "./ui/notices.js";
import { Shell } from "./ui/shell.js";
import { signInScreen } from "./ui/sign-in.js";
import { currentView } from "./views/index.js";

/** @import { Access, Catalog } from "./core/answers.js" */

/** A page that is left open must still learn of new days and names. */
const CATALOG_MILLISECONDS = 60_000;

/** @type {{ access: Access, shell: Shell } | null} */
let session = null;
/** @type {{ catalog: Catalog, readAt: number } | null} */
let known = null;
let drawing = new AbortController();
let shownView = "";

async function start() {
  try {
    /** @type {Access} */
    const access = await get("access");
    if (access.access === "write") {
      signOut();
      return;
    }
    session = { access, shell: new Shell(access, { signOut, refresh }) };
    document.body.replaceChildren(session.shell.element);
    await draw();
  } catch (error) {
    if (error instanceof ApiError && error.status === 401) {
      endSession();
    } else {
      document.body.replaceChildren(h("main", { class: "gate" }, h("h1", {}, "Tallyfold"), failure(error, start)));
    }
  }
}

function signOut() {
  forgetToken();
  endSession();
}

function endSession() {
  const notice = savedToken() ? "The server no longer accepts your token. Sign in again." : "";
  drawing.abort();
  session?.shell.close();
  session = null;
  known = null;
  shownView = "";
  forgetToken();
  forgetAnswers();
  document.title = "Sign in · Tallyfold";
  document.body.replaceChildren(signInScreen(notice, start));
  document.querySelector("input")?.focus();
}

function refresh() {
  known = null;
  forgetAnswers();
  draw();
}

/** @param {AbortSignal} signal */
async function readCatalog(signal) {
  if (!known || Date.now() - known.readAt > CATALOG_MILLISECONDS) {
    known = { catalog: await get("catalog", signal), readAt: Date.now() };
  }
  return known.catalog;
}

async function draw() {
  if (!session) {
    return;
  }
  const { access, shell } = session;
  drawing.abort();
  drawing = new AbortController();
  const { signal } = drawing;
  const view = currentView();
  const isAnotherView = shownView !== "" && shownView !== view.name;
  if (isAnotherView) {
    forgetAnswers();
  }
  shell.showLoading();
  try {
    const [catalog, { render }] = await Promise.all([readCatalog(signal), view.load()]);
    signal.throwIfAborted();
    const scene = makeScene({ view, catalog, access, signal, signOut, refresh });
    if (view.hasNoFilters) {
      keepingFocus(() => shell.show(view, null, render(scene)));
    } else if (catalog.to === null) {
      keepingFocus(() => shell.show(view, null, [emptyStore(scene)]));
    } else {
      keepingFocus(() => shell.show(view, filterBar(scene), render(scene)));
    }
  } catch (error) {
    if (signal.aborted) {
      return;
    }
    shell.show(view, null, [
      h(
        "section",
        { class: "card" },
        failure(error, () => location.reload()),
      ),
    ]);
  }
  shownView = view.name;
  if (isAnotherView) {
    shell.goToTop();
  }
}

onUnauthorized(() => session && endSession());
onChange(draw);
watchLinks();
// Fetches the view's code while the token is checked. A failure is told when it is drawn.
currentView()
  .load()
  .catch(() => {});
start();
