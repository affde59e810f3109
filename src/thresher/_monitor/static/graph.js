// The stage graph: a card for each stage, laid out by the browser, and arrows drawn between them afterwards.

import { badge, bar, fill, h, region, site, swatch } from "./dom.js";
import { count, duration } from "./format.js";

const SVG = "http://www.w3.org/2000/svg";

export function stageGraph() {
  const edges = document.createElementNS(SVG, "svg");
  const canvas = h("div.graph");
  const cards = new Map();
  let stages = [];
  let arranged;

  const key = (kind, text) => h("span", h(`i.line.${kind}`), text);
  const legend = h(
    "div.legend",
    key("wide", "wide: a shuffle"),
    key("narrow", "narrow"),
    h("span", mark(true), "lifted"),
    h("span", mark(false), "Python"),
  );
  const total = h("small");
  const element = h(
    "section",
    { hidden: "" },
    h("div.heading", h("h2", "Stages", total), legend),
    h("div.scroll", canvas),
  );
  const drawEdges = () =>
    fill(
      edges,
      stages.flatMap((stage) => stage.parents.map((parent) => edge(parent, stage))),
    );
  new ResizeObserver(drawEdges).observe(canvas);

  function edge(parent, stage) {
    const [from, to] = [cards.get(parent.stage), cards.get(stage.id)];
    const down = getComputedStyle(canvas).flexDirection === "column";
    const path = document.createElementNS(SVG, "path");
    path.setAttribute("class", parent.dependency);
    path.setAttribute("d", down ? arrowDown(from, to) : arrowAcross(from, to, rank(parent, stage)));
    return path;
  }

  // Arrows reach a card one under another, in the order of the cards that they come from.
  function rank(parent, stage) {
    const place = ({ stage }) => cards.get(stage).offsetTop * 1e6 + cards.get(stage).offsetLeft;
    return stage.parents.filter((other) => place(other) < place(parent)).length;
  }

  element.show = (latest) => {
    stages = latest;
    total.textContent = stages.length > 3 ? `${count(stages.length)} in all` : "";
    for (const { id } of stages) if (!cards.has(id)) cards.set(id, region("article.stage.card", card));
    const columns = layers(stages);
    if (arranged !== JSON.stringify(columns)) {
      arranged = JSON.stringify(columns);
      fill(
        canvas,
        edges,
        columns.map((ids) =>
          h(
            "div.layer",
            ids.map((id) => cards.get(id)),
          ),
        ),
      );
    }
    for (const stage of stages) {
      cards.get(stage.id).dataset.state = stage.state;
      cards.get(stage.id).show(stage);
    }
    element.hidden = false;
    drawEdges();
  };
  return element;
}

// The ids of the stages, in columns. Each stands just before the first that needs it, which keeps arrows short.
function layers(stages) {
  const height = new Map();
  const columns = [];
  for (const stage of stages.toReversed()) {
    const own = height.get(stage.id) ?? 0;
    for (const parent of stage.parents) height.set(parent.stage, Math.max(height.get(parent.stage) ?? 0, own + 1));
    (columns[own] ??= []).unshift(stage.id);
  }
  return columns.reverse();
}

function arrowAcross(from, to, rank) {
  const [x0, y0] = [from.offsetLeft + from.offsetWidth, from.offsetTop + 22];
  const [x1, y1] = [to.offsetLeft - 3, to.offsetTop + Math.min(22 + 20 * rank, to.offsetHeight - 12)];
  const head = `M${x1 - 7} ${y1 - 6}l7 6l-7 6`;
  if (x1 - x0 < from.offsetWidth) return `M${x0} ${y0}C${x0 + 26} ${y0} ${x1 - 38} ${y1} ${x1 - 12} ${y1}H${x1}${head}`;
  // Over the tops of the cards in between.
  return `M${x0} ${y0}C${x0 + 24} ${y0} ${x0 + 8} 4 ${x0 + 36} 4H${x1 - 44}C${x1 - 22} 4 ${x1 - 34} ${y1} ${x1 - 12} ${y1}H${x1}${head}`;
}

function arrowDown(from, to) {
  const [y0, y1] = [from.offsetTop + from.offsetHeight, to.offsetTop - 3];
  if (y1 - y0 < 60) {
    const x = from.offsetLeft + from.offsetWidth / 2;
    return `M${x} ${y0}V${y1}M${x - 6} ${y1 - 7}l6 7l6 -7`;
  }
  // Down the margin, past the cards in between.
  const [x, y] = [to.offsetLeft - 2, to.offsetTop + 22];
  return `M${from.offsetLeft} ${y0 - 22}H3V${y}H${x}M${x - 6} ${y - 5}l6 5l-6 5`;
}

function card(stage) {
  const title = h("header", swatch(stage.id), h("h3", `Stage ${stage.id}`), badge(stage.state));
  const fate = stage.kind === "shuffle" ? `shuffle (${stage.name})` : stage.name;
  const last = h("li.fate", h("div.operation", h("span", { title: stage.name }, fate), site(stage.site)));
  if (stage.state === "skipped") return [title, h("ol", last), h("footer", "Its output was already there.")];
  const time =
    stage.seconds_left !== null
      ? `${duration(Math.max(stage.seconds_left, 1))} left`
      : stage.duration !== null && duration(stage.duration);
  const failures = stage.failed_attempts > 0 && h("span.bad", ` · ${count(stage.failed_attempts)} failed`);
  const tasks = h("span", `${count(stage.tasks_done)}/${count(stage.tasks)} tasks`, failures);
  return [
    title,
    h("ol", merged(stage.operations).map(operation), last),
    h("footer", bar(stage.progress, stage.state), tasks, time),
  ];
}

// One call in a program, such as `join`, may become several operations in a row.
function merged(operations) {
  const result = [];
  for (const each of operations) {
    const last = result.at(-1);
    const continues = last?.name === each.name && last.site === each.site && (last.reads ?? each.reads) === null;
    if (continues) last.functions = [...last.functions, ...each.functions];
    else result.push({ ...each });
  }
  return result;
}

function operation(each) {
  const name =
    each.reads === null ? shortened(each.name) : `read ${each.cached ? "cache" : "shuffle"} of stage ${each.reads}`;
  const title = each.dependency ? `${each.name}: a ${each.dependency} dependency, as ${each.why}` : each.name;
  const functions = each.functions.map((one) =>
    h(
      "div.function",
      {
        "data-lifted": String(one.lifted),
        title: [one.lifted ? "Lifted" : "Not lifted", one.reason].filter(Boolean).join(", "),
      },
      mark(one.lifted),
      h("span", one.function),
      site(one.site),
    ),
  );
  return h("li", h("div.operation", h("span", { title }, name), site(each.site)), functions);
}

// "textFile /data/logs/*.gz" becomes "textFile *.gz".
const shortened = (name) => name.replace(/\S*\/(?=\S)/g, "");

const mark = (lifted) =>
  h(lifted ? "i.mark.lifted" : "i.mark", { role: "img", "aria-label": lifted ? "lifted" : "not lifted" });
