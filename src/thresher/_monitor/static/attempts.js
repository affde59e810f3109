// The list of a job's attempts, and the dialog that shows one of them with its log.

import { attempt, get } from "./api.js";
import { badge, fill, h, pairs, region, select, swatch, table } from "./dom.js";
import { bytesIn, clock, count, counter, duration, orDash, recordsIn, size } from "./format.js";

const PAGE = 10;

export function attemptTitle({ stage, partition, number, backup }) {
  return `Stage ${stage}, task ${partition}${backup ? ", backup" : number ? `, retry ${number}` : ""}`;
}

export function skippedRecords(records) {
  const where = ({ file, position }) => [file ?? "", position === null ? "" : ` at byte ${count(position)}`];
  const columns = [
    ["Record", (each) => h("code", each.record), "wraps"],
    ["From", where, "wraps"],
    ["Error", (each) => each.error, "wraps"],
  ];
  return table(columns, records);
}

export function attemptList(open) {
  let path;
  let offset = 0;
  let asked = 0;
  const turnTo = (start) => ((offset = start), attempt(load));
  const first = () => turnTo(0);
  const stage = select("Stage", [["", "All stages"]], first);
  const only = select(
    "Show",
    [
      ["", "All attempts"],
      ["failures", "Failures"],
      ["running", "Running"],
      ["logs", "With logs"],
    ],
    first,
  );
  const order = select(
    "Order",
    [
      ["slowest", "Slowest first"],
      ["started", "In order"],
    ],
    first,
  );
  const columns = [
    ["Attempt", (each) => [swatch(each.stage), h("button.link", attemptTitle(each))]],
    ["Outcome", (each) => badge(each.outcome)],
    ["Worker", (each) => `${each.worker} on ${each.node}`],
    ["Locality", (each) => each.locality],
    ["Duration", (each) => duration(each.duration), "number"],
    ["Records in", (each) => orDash(recordsIn(each.counters), count), "number"],
    ["Read", (each) => orDash(bytesIn(each.counters), size), "number"],
    ["Log or status", (each) => h("code", each.log.trimEnd().split("\n").pop() || each.status), "clipped"],
  ];
  const list = region("div", ({ attempts, total, start }) => {
    if (!total) return h("p.empty", "None.");
    const pager = h(
      "div.pager",
      `${count(start + 1)}–${count(start + attempts.length)} of ${count(total)}`,
      h("button", { disabled: start === 0, onclick: () => turnTo(start - PAGE) }, "Previous"),
      h("button", { disabled: start + PAGE >= total, onclick: () => turnTo(start + PAGE) }, "Next"),
    );
    return [
      table(columns, attempts, (each) => ({ class: "opens", onclick: () => open(each.id) })),
      total > PAGE && pager,
    ];
  });

  async function load() {
    const [turn, start] = [++asked, offset];
    const query = { stage: stage.value, only: only.value, order: order.value, offset, limit: PAGE };
    const page = await get(`${path}/attempts`, query);
    if (turn === asked) list.show({ ...page, start });
  }

  const heading = h("div.heading", h("h2", "Attempts and logs"), h("div.controls", stage, only, order));
  const element = h("section.attempts", { hidden: "" }, heading, list);
  element.show = async (jobPath, stages) => {
    path = jobPath;
    const listed = new Set([...stage.options].map((option) => option.value));
    for (const { id, name, attempts } of stages) {
      if (attempts && !listed.has(String(id))) stage.append(h("option", { value: id }, `Stage ${id} ${name}`));
    }
    await load();
    element.hidden = false;
  };
  return element;
}

export function openAttempt(path, id) {
  attempt(async () => {
    const found = await get(`${path}/attempts/${id}`);
    const dialog = h("dialog", { onclose: () => dialog.remove(), closedby: "any" });
    const close = h("button", { onclick: () => dialog.close() }, "Close");
    const facts = [
      ["worker", `${found.worker} on ${found.node}`],
      ["locality", found.locality],
      ["started", clock(found.started)],
      ["duration", duration(found.duration)],
      ...(found.status ? [["status", found.status]] : []),
      ...Object.entries(found.counters)
        .sort()
        .map(([name, value]) => [name.replaceAll("_", " "), counter(name, value)]),
    ];
    const silence = found.outcome === "running" ? "It is shown when the attempt ends." : "It printed nothing.";
    fill(
      dialog,
      h("div.heading", h("div.title", h("h2", attemptTitle(found)), badge(found.outcome)), close),
      found.error && h("pre.error", found.error),
      pairs(facts),
      h("h3", "Log"),
      found.log ? h("pre", found.log) : h("p.note", silence),
      found.skipped_records.length > 0 && [h("h3", "Skipped records"), skippedRecords(found.skipped_records)],
    );
    document.body.append(dialog);
    dialog.showModal();
  });
}
