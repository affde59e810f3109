// The list of a job's attempts, and the dialog that shows one of them with its log.

import { choose, chosen, chosenNumber } from "./address.js";
import { get, Refusal } from "./api.js";
import { badge, chosenPage, Component, createRef, h, output, pager, pairs, select, swatch, table } from "./dom.js";
import {
  bytesIn,
  clock,
  count,
  duration,
  engineCounters,
  orDash,
  plain,
  recordsIn,
  size,
  userCounters,
} from "./format.js";

const PAGE = 10;
const FILTERS = [
  ["", "All attempts"],
  ["failures", "Failures"],
  ["running", "Running"],
  ["logs", "With logs"],
];
const ORDERS = [
  ["", "Slowest first"],
  ["started", "In order"],
];
const SILENCES = {
  running: "It has printed nothing so far.",
  dead: "Nothing that it may have printed was saved before its driver died.",
};

export function attemptTitle({ stage, partition, partitions, number, backup }) {
  const tasks = partitions > 1 ? `tasks ${partition}–${partition + partitions - 1}` : `task ${partition}`;
  return `Stage ${stage}, ${tasks}${backup ? ", backup" : number ? `, retry ${number}` : ""}`;
}

export function skippedRecords(records) {
  const where = ({ file, position }) => [file ?? "", position === null ? "" : ` at byte ${count(position)}`];
  const columns = [
    ["Record", (each) => h("code", each.record), "wraps"],
    ["From", where, "wraps"],
    ["Error", (each) => h("code", plain(each.error)), "wraps"],
  ];
  return table(columns, records);
}

// The chosen page, or the last if the list has shrunk since, as that of running attempts does.
export async function loadAttempts(path, page = chosenPage()) {
  const choices = { stage: chosenNumber("stage"), only: chosen("only"), order: chosen("order") || "slowest" };
  const { attempts, total } = await get(`${path}/attempts`, { ...choices, offset: (page - 1) * PAGE, limit: PAGE });
  if (page > 1 && !attempts.length) return loadAttempts(path, Math.ceil(total / PAGE) || 1);
  return { attempts, page, size: PAGE, shown: attempts.length, total, more: page * PAGE < total };
}

// The open attempt, or why it cannot be shown.
export async function loadAttempt(path) {
  const id = chosenNumber("attempt");
  if (id === null) return null;
  return get(`${path}/attempts/${id}`).catch((error) => {
    if (error instanceof Refusal && error.status === 404) return { id, refusal: error.message };
    throw error;
  });
}

export function attemptList(found, stageChoice) {
  const columns = [
    ["Attempt", (each) => [swatch(each.stage), h("button.link", attemptTitle(each))]],
    ["Outcome", (each) => badge(each.outcome)],
    ["Worker", (each) => `${each.worker} on ${each.node}`],
    ["Locality", (each) => each.locality],
    ["Duration", (each) => duration(each.duration), "number"],
    ["Records in", (each) => orDash(recordsIn(each.counters), count), "number"],
    ["Read", (each) => orDash(bytesIn(each.counters), size), "number"],
    [
      "Log or status",
      (each) => h("code", plain(each.log).trimEnd().split("\n").pop() || plain(each.status)),
      "clipped",
    ],
  ];
  const controls = h("div.controls", stageChoice, select("Show", "only", FILTERS), select("Order", "order", ORDERS));
  const opens = (each) => ({ class: "opens", onClick: () => choose({ attempt: each.id }) });
  return h(
    "section.attempts",
    h("div.heading", h("h2", "Attempts and logs"), controls),
    found.total ? table(columns, found.attempts, opens) : h("p.empty", "None."),
    pager(found),
  );
}

export function attemptDialog(found) {
  if (!found || found.id !== chosenNumber("attempt")) return null;
  const close = h("button", { onClick: (event) => event.target.closest("dialog").close() }, "Close");
  if (found.refusal) return h(Dialog, {}, h("div.heading", h("p", found.refusal), close));
  const facts = [
    ["worker", `${found.worker} on ${found.node}`],
    ["locality", found.locality],
    ["started", clock(found.started)],
    ["duration", duration(found.duration)],
    ...(found.status ? [["status", plain(found.status)]] : []),
    ...engineCounters(found.counters),
  ];
  return h(
    Dialog,
    {},
    h("div.heading", h("div.title", h("h2", attemptTitle(found)), badge(found.outcome)), close),
    output("pre.error", found.error),
    pairs(facts),
    userCounters(found.user_counters).map(([group, entries]) => h("div", h("h3", group), pairs(entries))),
    h("h3", "Log"),
    output("pre", found.log) || h("p.note", SILENCES[found.outcome] ?? "It printed nothing."),
    found.log && found.outcome === "dead" && h("p.note", "What it printed just before its driver died may be missing."),
    found.skipped_records.length > 0 && [h("h3", "Skipped records"), skippedRecords(found.skipped_records)],
  );
}

class Dialog extends Component {
  element = createRef();

  componentDidMount() {
    this.element.current.showModal();
  }

  render({ children }) {
    // A click outside closes it, but not the second of the double click that opened it.
    const onClick = (event) => event.target === this.element.current && event.detail === 1 && event.target.close();
    const onClose = () => choose({ attempt: null });
    return h("dialog", { ref: this.element, "aria-label": "Attempt", onClick, onClose }, h("div.sheet", children));
  }
}
