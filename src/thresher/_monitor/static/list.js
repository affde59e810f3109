// The list of jobs: all of them, or one run's.

import { attempt, get, poll } from "./api.js";
import { badge, bar, fill, h, jobLink, region, runLink, select, setTrail, site, table } from "./dom.js";
import { clock, count, duration } from "./format.js";

const PAGE = 100;
const STATES = ["running", "succeeded", "failed", "cancelled", "dead"];

const COLUMNS = [
  ["Job", (job) => [h("a.name", { href: jobLink(job.id) }, job.name), " ", site(job.site)], "main"],
  ["Program", (job) => h("a.quiet", { href: runLink(job.run), title: job.run }, job.app_name), "wide-only.program"],
  ["State", (job) => badge(job.state)],
  ["Tasks", tasks, "wide-only"],
  ["Started", (job) => clock(job.started), "number.wide-only"],
  ["Duration", (job) => duration(job.duration), "number"],
];

function tasks(job) {
  const failures = job.failed_attempts > 0 && h("span.bad", `${count(job.failed_attempts)} failed`);
  return h("span.tasks", bar(job.progress, job.state), `${count(job.tasks_done)}/${count(job.tasks)}`, failures);
}

export function listPage(main, run) {
  let limit = PAGE;
  let asked = 0;
  const refresh = () => attempt(load);
  const search = h("input", { type: "search", placeholder: "Search", "aria-label": "Search jobs", oninput: refresh });
  const state = select("State", [["", "Any state"], ...STATES.map((each) => [each, each])], refresh);
  const more = h("button", { hidden: "", onclick: () => ((limit += PAGE), refresh()) }, "Show more");
  const problems = region("div", (texts) => texts.map((text) => h("p.notice", text)));
  const list = region("section", ({ jobs, folder }) => (jobs.length ? table(COLUMNS, jobs) : nothing(folder)));

  function nothing(folder) {
    if (search.value || state.value || run) return h("p.empty", "No job matches.");
    const example = h("code", "thresher wordcount INPUT OUTPUT");
    return h("p.empty", "There are no jobs in ", h("code", folder), " yet. Run one, such as ", example, ".");
  }

  async function load() {
    const turn = ++asked;
    const query = { run, search: search.value, state: state.value, limit: limit + 1 };
    const [jobs, about] = await Promise.all([get("jobs", query), get("")]);
    if (turn === asked) {
      list.show({ jobs: jobs.slice(0, limit), folder: about.folder, query });
      problems.show(about.unreadable_logs);
      more.hidden = jobs.length <= limit;
    }
    return true;
  }

  setTrail("Jobs", ...(run ? [["Jobs", "/jobs"], [run]] : [["Jobs"]]));
  const heading = h("div.heading", h("h1", run ? "Jobs of one run" : "Jobs"), h("div.controls", search, state));
  fill(main, heading, problems, list, more);
  poll(load);
}
