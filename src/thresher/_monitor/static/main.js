// Chooses the page from the address. Every page draws only what /api/ gives it.

import { poll, get } from "./api.js";
import { h } from "./dom.js";
import { jobPage } from "./job.js";
import { listPage } from "./list.js";

const main = document.querySelector("main");
const [, kind, id, current] = location.pathname.split("/").map(decodeURIComponent);

if (kind === "jobs" && id) {
  const show = jobPage(main);
  poll(() => show(id));
} else if (current) {
  followRun(id);
} else {
  listPage(main, kind === "runs" ? id : null);
}

// Shows whichever job the run started last.
function followRun(run) {
  let shown, show, unsettled;
  main.append(h("p.empty", "Waiting for the first job…"));
  poll(async () => {
    const [latest] = await get("jobs", { run, limit: 1 });
    if (latest && latest.id !== shown) [shown, show, unsettled] = [latest.id, jobPage(main), true];
    if (unsettled) unsettled = await show(shown);
    return true;
  });
}
