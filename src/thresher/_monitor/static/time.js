// Where tasks' time went, from samples: shares by activity, the slowest functions, and a flame graph.

import { choose, chosen } from "./address.js";
import { h, site, table } from "./dom.js";
import { duration, percent, sum } from "./format.js";

// Of the graph's width.
const NARROWEST = 0.002;

export function activityBar(activities) {
  const parts = Object.entries(activities).map(([name, seconds]) =>
    h("span", {
      key: name,
      "data-activity": name,
      title: `${name}: ${duration(seconds)}`,
      style: { flexGrow: String(1000 * seconds) },
    }),
  );
  return parts.length > 0 && h("div.activities", parts);
}

// `view` is a run, a job or a stage. `control` and `graph` are for the last two.
export function timeSpent({ activities, slowest_functions: functions = [] }, control, graph) {
  const total = sum(Object.values(activities));
  if (!total && !control) return null;
  const keys = Object.entries(activities).map(([name, seconds]) =>
    h("span", { key: name }, h("i.block", { "data-activity": name }), `${name} ${percent(seconds / total)}`),
  );
  const columns = [
    ["Function", (each) => [h("code", each.function), " ", site(each.site)], "main"],
    ["Slowest line", (each) => site(each.line)],
    ["Time", (each) => duration(each.seconds), "number"],
    ["Share", (each) => percent(each.seconds / total), "number"],
  ];
  const slow = functions.filter((each) => each.seconds >= total / 100);
  const body = total ? [activityBar(activities), h("div.legend", keys), graph] : h("p.note", "No sample fell in it.");
  return h(
    "section.time",
    h("div.heading", h("h2", "Where the time went", total > 0 && h("small", `${duration(total)} in tasks`)), control),
    h("div.card", body),
    slow.length > 0 && table(columns, slow),
  );
}

// Adds up trees, as those of a loop's stages.
export function merged(nodes) {
  return [...Map.groupBy(nodes, label).values()]
    .map((same) => ({
      ...same[0],
      seconds: sum(same.map((node) => node.seconds)),
      children: merged(same.flatMap((node) => node.children)),
    }))
    .sort((a, b) => b.seconds - a.seconds);
}

const label = ({ kind, name, site }) => (site && kind !== "line" ? `${name} ${site.split("/").pop()}` : name);

// Callers stand above what they call, each as wide as its time. A click zooms in on one; `focus` is the path to it.
export function flameGraph(name, children) {
  const root = { kind: "stage", name, site: "", children, seconds: sum(children.map((node) => node.seconds)) };
  const wanted = chosen("focus").split("\n");

  // `width` is the node's share of its parent's, and `scale` that of the graph's for each second.
  function box(node, path, activity, width, scale) {
    const own = node.kind === "activity" ? node.name : activity;
    const onPath = path.every((part, depth) => part === wanted[depth]);
    const zoomed = onPath && node.children.find((child) => label(child) === wanted[path.length]);
    const inner = (child, ...sizes) => box(child, [...path, label(child)], own, ...sizes);
    const below = zoomed
      ? [inner(zoomed, 1, 1 / zoomed.seconds)]
      : node.children
          .filter((child) => child.seconds * scale >= NARROWEST)
          .map((child) => inner(child, child.seconds / node.seconds, scale));
    const share = `${duration(node.seconds)}, ${percent(node.seconds / root.seconds)}`;
    const attributes = {
      "data-kind": node.kind,
      "data-activity": own,
      title: [node.name, node.site, share].filter(Boolean).join("\n"),
      onClick: () => choose({ focus: path.join("\n") }),
    };
    const button = h("button", attributes, h("span", label(node), " ", h("small", share)));
    return h("div.frame", { key: label(node), style: { width: `${100 * width}%` } }, button, h("div", below));
  }

  return (
    root.seconds > 0 &&
    h("div.flame", { role: "group", "aria-label": "Flame graph" }, box(root, [], null, 1, 1 / root.seconds))
  );
}
