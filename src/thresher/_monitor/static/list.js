// The list of runs, each with its latest jobs, and the rows that a run's own page shares with it.

import { chosen, jobLink, runLink } from "./address.js";
import { get } from "./api.js";
import { badge, bar, chosenPage, h, pager, searchBox, select, site } from "./dom.js";
import { clock, count, counted, duration } from "./format.js";

const PAGE = 25;
const STATES = ["running", "succeeded", "failed", "cancelled", "dead"];

export const filters = (what) =>
  h(
    "div.controls",
    searchBox(`Search ${what}`),
    select("State", "state", [["", "Any state"], ...STATES.map((each) => [each, each])]),
  );

export const isFiltered = () => Boolean(chosen("search") || chosen("state") || chosenPage() > 1);

// The chosen page of a list in /api/, with what `pager` needs.
export async function loadPage(path, query = {}) {
  const page = chosenPage();
  const choices = { search: chosen("search"), state: chosen("state"), offset: (page - 1) * PAGE, limit: PAGE + 1 };
  const found = await get(path, { ...query, ...choices });
  const items = found.slice(0, PAGE);
  return { items, page, size: PAGE, shown: items.length, more: found.length > PAGE };
}

export function listPage() {
  async function load() {
    const [runs, about] = await Promise.all([loadPage("runs"), get("")]);
    return { runs, about, live: true };
  }

  function view({ runs, about }) {
    const content = [
      h("div.heading", h("h1", "Runs"), filters("runs")),
      about.unreadable_logs.map((text) => h("p.notice", text)),
      h("section", runs.shown ? listing("Run or job", runs.items.map(runRows)) : nothing(about.folder), pager(runs)),
    ];
    return { title: "Runs", trail: [], content };
  }

  return { load, view };
}

function nothing(folder) {
  if (isFiltered()) return h("p.empty", "No run matches.");
  const example = h("code", "thresher wordcount INPUT OUTPUT");
  return h("p.empty", "There are no runs in ", h("code", folder), " yet. Start one, such as ", example, ".");
}

export function listing(what, bodies) {
  const headings = [h("th", what), h("th", "State"), h("th", "Tasks")];
  const head = h("thead", h("tr", headings, h("th.number", "Started"), h("th.number", "Duration")));
  return h("div.card", h("table.listing", head, bodies));
}

function row(kind, item, name, middle) {
  return h(
    `tr.${kind}`,
    { key: item.id },
    h("td.main", name),
    h("td", badge(item.state)),
    h("td.middle", middle),
    h("td.number.started", clock(item.started)),
    h("td.number", duration(item.duration)),
  );
}

const cause = (text) => Boolean(text) && h("p.cause", text);

function runRows(run) {
  const files = run.skipped_files.length;
  const name = [
    h("a.name", { href: runLink(run.id) }, run.name),
    " ",
    h("code.site", run.id.split("-").pop()),
    cause(run.cause),
    files > 0 && h("p.note", `${counted(files, "file")} of skipped records`),
  ];
  const failures = run.failed_jobs > 0 && h("span.bad", `, ${count(run.failed_jobs)} failed`);
  const jobs = run.jobs > run.latest_jobs.length ? h("a", { href: runLink(run.id) }, counted(run.jobs, "job")) : null;
  return h(
    "tbody",
    { key: run.id },
    row("run", run, name, [jobs ?? counted(run.jobs, "job"), failures]),
    run.latest_jobs.map((job) => jobRow(job, run.cause)),
  );
}

// `told` is an error that is shown already.
export function jobRow(job, told) {
  const name = [
    h("a", { href: jobLink(job.id) }, job.name),
    " ",
    site(job.site),
    job.cause !== told && cause(job.cause),
  ];
  const failures = job.failed_attempts > 0 && h("span.bad", `${count(job.failed_attempts)} failed`);
  const tasks = h("span.tasks", bar(job.progress, job.state), `${count(job.tasks_done)}/${count(job.tasks)}`, failures);
  return row("job", job, name, tasks);
}
