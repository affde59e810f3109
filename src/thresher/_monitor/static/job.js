// One job.

import { get } from "./api.js";
import { attemptList, attemptTitle, openAttempt, skippedRecords } from "./attempts.js";
import { badge, bar, fill, h, pairs, region, runLink, setTrail, site, swatch, table } from "./dom.js";
import {
  bytesIn,
  clock,
  count,
  counted,
  counter,
  duration,
  orDash,
  recordsIn,
  recordsOut,
  rounded,
  size,
} from "./format.js";
import { stageGraph } from "./graph.js";
import { timeline } from "./timeline.js";

// Stages are described when the driver has time, which may be just after their job's end.
const LOOKS_AFTER_THE_END = 2;

// Fills `main`, and gives a function that shows a job there and says whether to call it again.
export function jobPage(main) {
  let path;
  let looks = 0;
  const open = (id) => openAttempt(path, id);
  const header = region("section", heading);
  const tiles = region("section.tiles.card", figures);
  const error = region("section", ending);
  const advice = region("section.findings", findings);
  const graph = stageGraph();
  const lanes = timeline(open);
  const stages = region("section.stages", stageTable);
  const failed = region("section.failures", failures);
  const skipped = region("section.skipped", skippedSection);
  const attempts = attemptList(open);
  const counters = region("section.counters", counterGroups);
  const settings = region("section", settingList);
  fill(main, header, tiles, error, advice, graph, lanes, stages, failed, skipped, attempts, counters, settings);

  return async (id) => {
    path = `jobs/${encodeURIComponent(id)}`;
    const job = await get(path);
    // Asked for now, so that the server works on them while the rest is drawn.
    const rest = Promise.all([get(`${path}/timeline`).then(lanes.show), attempts.show(path, job.stages)]);
    const { name, site, state, started, master, slots, host } = job;
    if (header.hidden) setTrail(name, ["Jobs", "/jobs"], [job.app_name, runLink(job.run)], [`Job ${job.number}`]);
    header.show({ name, site, state, started, master, slots, host });
    tiles.show(job);
    error.show({ state, error: job.error, damaged: job.damaged_lines });
    advice.show(job.findings);
    graph.show(job.stages);
    stages.show(job.stages);
    failed.show({ attempts: job.failures, total: job.failed_attempts, incidents: job.incidents });
    skipped.show({ records: job.skipped_records, total: job.counters.skipped_records });
    counters.show({ engine: job.counters, user: job.user_counters, locality: job.locality });
    settings.show(job.settings);
    await rest;
    const undescribed = job.stages.some((stage) => stage.attempts && !stage.operations.length);
    return state === "running" || (undescribed && looks++ < LOOKS_AFTER_THE_END);
  };
}

function heading(job) {
  const facts = [site(job.site), `started ${clock(job.started)}`, `${job.master}, ${counted(job.slots, "core")}`];
  return [
    h("div.title", h("h1", job.name), badge(job.state)),
    h(
      "p.facts",
      { title: `The driver's machine is ${job.host}` },
      facts.filter(Boolean).map((fact) => h("span", fact)),
    ),
  ];
}

function figures(job) {
  const tile = (name, value, note) => h("div.tile", h("span.label", name), h("strong", value), h("span.note", note));
  const data = (name, kind) => {
    const records = job.counters[`${kind}_records`];
    return tile(name, orDash(job.counters[`${kind}_bytes`], size), records > 0 && `${rounded(records)} records`);
  };
  const left = Math.max(...job.stages.map((stage) => stage.seconds_left ?? -1));
  const failures = job.failed_attempts > 0 && h("span.bad", counted(job.failed_attempts, "failed attempt"));
  return [
    tile("Duration", duration(job.duration), left >= 0 && `${duration(Math.max(left, 1))} left in this stage`),
    tile("Tasks", `${count(job.tasks_done)}/${count(job.tasks)}`, failures),
    data("Input", "input"),
    data("Shuffled", "shuffle_write"),
    data("Spilled", "spilled"),
    data("Output", "output"),
    job.state !== "succeeded" && bar(job.progress, job.state),
  ];
}

function ending({ state, error, damaged }) {
  return [
    state === "dead" && h("p.notice", "This job’s driver crashed or was killed. Its log stops here."),
    damaged > 0 && h("p.notice", `${counted(damaged, "line")} of this run’s log could not be read.`),
    error && h("pre.error", error),
  ];
}

function findings(found) {
  const item = (finding) =>
    h(
      "li.finding",
      { "data-kind": finding.kind },
      h("h3", finding.title, site(finding.site)),
      h("p", finding.text),
      h("p.advice", finding.advice),
    );
  return found.length > 0 && [h("h2", "Why it is slow"), h("ul", found.map(item))];
}

function stageTable(stages) {
  const bytes = (name) => (stage) => orDash(stage.counters[name], size);
  const times = (seconds) => `${duration(seconds.median)} / ${duration(seconds.max)}`;
  const rate = (stage) =>
    orDash(stage.duration && bytesIn(stage.counters) / stage.duration, (each) => `${size(each)}/s`);
  const columns = [
    ["Stage", (stage) => [swatch(stage.id), `${stage.id} ${stage.name}`]],
    [
      "Tasks",
      (stage) => (stage.state === "skipped" ? "skipped" : `${count(stage.tasks_done)}/${count(stage.tasks)}`),
      "number",
    ],
    ["Duration", (stage) => orDash(stage.duration, duration), "number"],
    ["Median / longest task", (stage) => orDash(stage.task_seconds, times), "number"],
    ["Records in", (stage) => orDash(recordsIn(stage.counters), count), "number"],
    ["Records out", (stage) => orDash(recordsOut(stage.counters), count), "number"],
    ["Read", (stage) => orDash(bytesIn(stage.counters), size), "number"],
    ["Rate", rate, "number"],
    ["Shuffled", bytes("shuffle_write_bytes"), "number"],
    ["Spilled", bytes("spilled_bytes"), "number"],
  ];
  return [h("h2", "Data by stage"), table(columns, stages)];
}

function failures({ attempts, total, incidents }) {
  const failure = (each) => {
    const cause = h("span.cause", exceptionLine(each.error ?? ""));
    const summary = h("summary", badge(each.outcome), h("span", attemptTitle(each)), cause);
    return h("details", { "data-key": each.id }, summary, h("pre", each.error), each.log && h("pre", each.log));
  };
  const incident = (each) => h("p.incident", h("time", clock(each.time)), each.text);
  const rest = total > attempts.length && h("p.incident", `The list of attempts below has all ${count(total)}.`);
  if (!attempts.length && !incidents.length) return null;
  return [h("h2", "Failures and warnings"), h("div.card.rows", attempts.map(failure), rest, incidents.map(incident))];
}

// The line of a traceback that names the exception, or else the first line.
function exceptionLine(error) {
  const lines = error.split("\n");
  return lines.findLast((line) => /^[A-Za-z_][\w.]*(: |$)/.test(line)) ?? lines[0];
}

function skippedSection({ records, total }) {
  const note = total > records.length && h("small", `the first ${count(records.length)} of ${count(total)}`);
  return records.length > 0 && [h("h2", "Skipped records", note), skippedRecords(records)];
}

function counterGroups({ engine, user, locality }) {
  const places = { local: "beside their input", remote: "away from their input", any: "with no preferred node" };
  const groups = [
    [
      "Engine",
      Object.entries(engine)
        .sort()
        .map(([name, value]) => [name.replaceAll("_", " "), counter(name, value)]),
    ],
    ["Locality", Object.entries(locality).map(([place, tasks]) => [`tasks ${places[place] ?? place}`, count(tasks)])],
    ...[...Map.groupBy(user, (each) => each.group)].map(([group, members]) => [
      group,
      members.map((each) => [each.name, count(each.value)]),
    ]),
  ].filter(([, entries]) => entries.length);
  const rows = groups.map(([title, entries]) => h("div", h("h3", title), pairs(entries)));
  return rows.length > 0 && [h("h2", "Counters"), h("div.card.rows", rows)];
}

function settingList(settings) {
  const entries = Object.entries(settings).sort();
  const summary = h("summary", "Settings");
  return entries.length > 0 && h("div.card.rows", h("details", { "data-key": "settings" }, summary, pairs(entries)));
}
