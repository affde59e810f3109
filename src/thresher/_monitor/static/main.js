// Chooses the page from the address, and keeps it up to date.
//
// A page has `load()`, which reads /api/ for the choices in the address, and `view(data)`, which gives its title, trail
// and content. It is loaded again when a choice changes, and at intervals for as long as its data says `live`.

import { Refusal } from "./api.js";
import { h, render } from "./dom.js";
import { jobPage } from "./job.js";
import { listPage } from "./list.js";
import { runPage } from "./run.js";

const INTERVAL = 700; // milliseconds

const [, kind, id, current] = location.pathname.split("/").map(decodeURIComponent);
const page = !id ? listPage() : kind === "jobs" ? jobPage({ id }) : current ? jobPage({ run: id }) : runPage(id);

let data = null;
let trouble = null;
let latest = 0;
let timer;
let pressed = false;

function draw() {
  const { title, trail, content } = data ? page.view(data) : { trail: [] };
  const links = [["Runs", "/runs"], ...trail].map(([text, href]) => h(href ? "a" : "span", { href }, text));
  const logo = h("img", { src: "/static/icon.svg", alt: "", width: 22, height: 22 });
  const top = h(
    "header.top",
    h("a.brand", { href: "/runs" }, logo, "Thresher"),
    h("nav", { id: "trail", "aria-label": "Breadcrumb" }, links),
  );
  const focused = document.activeElement;
  document.title = title ? `${title} · Thresher` : "Thresher";
  const alert = h("p", { id: "trouble", role: "alert", hidden: !trouble }, trouble);
  render([top, alert, h("main", content)], document.getElementById("page"));
  // An element loses the focus when it moves, as a row does when another overtakes it.
  if (document.activeElement === document.body && focused?.isConnected) focused.focus({ preventScroll: true });
}

async function refresh() {
  const turn = ++latest;
  clearTimeout(timer);
  const [loaded, problem] = await page.load().then(
    (result) => [result, null],
    (error) => (error instanceof Refusal || reportError(error), [data, error.message]),
  );
  // Nothing moves between the press of a button and its release, or the click would be lost.
  while (pressed) await new Promise((resolve) => setTimeout(resolve, 50));
  if (turn !== latest) return;
  [data, trouble] = [loaded, problem];
  draw();
  if (trouble || data.live) refreshLater();
}

function refreshLater() {
  timer = setTimeout(() => (document.hidden ? refreshLater() : refresh()), INTERVAL);
}

addEventListener("pointerdown", (event) => (pressed = event.button === 0 && !event.target.closest("select")));
for (const end of ["pointerup", "pointercancel", "blur"]) addEventListener(end, () => (pressed = false));
addEventListener("popstate", () => (draw(), refresh()));
draw();
refresh();
