// Attempts by worker, on a canvas: tens of thousands of them would be too many elements.

import { attemptTitle } from "./attempts.js";
import { fill, h, stageColour } from "./dom.js";
import { duration } from "./format.js";

const AXIS = 24; // pixels
const FAILURES = new Set(["failed", "lost", "fetch_failed"]);

export function timeline(open) {
  let workers = [];
  let total = 0;
  let zoom = null; // [from, to], in seconds
  let dragged = null; // [from, to], in pixels

  const canvas = h("canvas", { role: "img", "aria-label": "Timeline. The list of attempts below has the same." });
  const names = h("div.workers");
  const tip = h("div.tip", { hidden: "" });
  const reset = h("button.link", { hidden: "", onclick: () => zoomTo(null) }, "Show all");
  const key = (kind, text) => h("span", h(`i.block.${kind}`), text);
  const keys = [
    key("failed", "failed or lost"),
    key("retry", "retry"),
    key("backup", "backup"),
    key("killed", "killed"),
  ];
  const heading = h(
    "div.heading",
    h("h2", "Timeline", h("small.wide-only", "drag to zoom")),
    h("div.legend", reset, keys),
  );
  const element = h("section.timeline", { hidden: "" }, heading, h("div.card", names, h("div.plot", canvas, tip)));

  const range = () => zoom ?? [0, total || 1];
  const laneHeight = () => (workers.length > 16 ? 18 : 30);
  const toSeconds = (x) => range()[0] + (x / canvas.clientWidth) * (range()[1] - range()[0]);

  function zoomTo(span) {
    [zoom, reset.hidden] = [span, !span];
    draw();
  }

  function draw() {
    const [width, lane] = [canvas.clientWidth, laneHeight()];
    const height = AXIS + lane * workers.length;
    if (!width) return;
    canvas.style.height = `${height}px`;
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    const colour = palette(element);
    drawAxis(pen, colour, range(), width, height);
    const [from, to] = range();
    const x = (seconds) => ((seconds - from) / (to - from)) * width;
    workers.forEach((worker, index) => drawLane(pen, colour, worker, x, width, AXIS + index * lane + 3, lane - 6));
    if (dragged) {
      Object.assign(pen, { fillStyle: colour("--text"), globalAlpha: 0.15 });
      pen.fillRect(dragged[0], 0, dragged[1] - dragged[0], height);
    }
  }

  function under({ offsetX, offsetY }) {
    const attempts = workers[Math.floor((offsetY - AXIS) / laneHeight())]?.attempts ?? [];
    const [early, exact, late] = [-2, 0, 2].map((slack) => toSeconds(offsetX + slack));
    const near = attempts.filter((each) => each.start <= late && each.end >= early);
    return near.find(standsOut) ?? near.find((each) => each.start <= exact && each.end >= exact) ?? near[0];
  }

  canvas.onpointerdown = (event) => {
    dragged = [event.offsetX, event.offsetX];
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    const found = !dragged && under(event);
    tip.hidden = !found;
    if (dragged) {
      dragged[1] = Math.max(0, Math.min(event.offsetX, canvas.clientWidth));
      draw();
    } else if (found) {
      fill(
        tip,
        h("strong", attemptTitle(found)),
        `${found.outcome.replace("_", " ")}, ${duration(found.end - found.start)}`,
      );
      tip.style.left = `${Math.max(0, Math.min(event.offsetX + 12, canvas.clientWidth - tip.offsetWidth))}px`;
      tip.style.top = `${event.offsetY - tip.offsetHeight - 8}px`;
    }
  };
  canvas.onpointerup = (event) => {
    const [from, to] = (dragged ?? [0, 0]).toSorted((a, b) => a - b);
    dragged = null;
    if (to - from > 5) return zoomTo([toSeconds(from), toSeconds(to)]);
    draw();
    if (under(event)) open(under(event).id);
  };
  canvas.onpointercancel = () => ((dragged = null), draw());
  canvas.onpointerleave = () => (tip.hidden = true);
  new ResizeObserver(draw).observe(canvas);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);

  element.show = (data) => {
    const named = ([id, stage, partition, number, backup, start, end, outcome]) => ({
      id,
      stage,
      partition,
      number,
      backup,
      start: start / 1e6,
      end: end / 1e6,
      outcome,
    });
    workers = data.workers.map((worker) => ({ ...worker, attempts: worker.attempts.map(named) }));
    total = data.duration;
    const several = new Set(workers.map((worker) => worker.node)).size > 1;
    const name = ({ id, node, pid, lost }) =>
      h(
        lost === null ? "div" : "div.bad",
        { title: `Process ${pid} on ${node}` },
        several ? `${node} · ${id}` : `worker ${id}`,
        lost !== null && " lost",
      );
    fill(names, workers.map(name));
    names.style.lineHeight = `${laneHeight()}px`;
    element.hidden = !workers.length;
    draw();
  };
  return element;
}

const standsOut = (attempt) => attempt.outcome !== "succeeded" || attempt.number > 0;

// Looks up the style sheet's colours as the canvas needs them: resolved for the light or the dark scheme.
function palette(element) {
  const style = getComputedStyle(element);
  const known = {};
  return (name) => (known[name] ??= style.getPropertyValue(name));
}

function drawAxis(pen, colour, [from, to], width, height) {
  const wanted = (to - from) / Math.max(width / 110, 2);
  const unit = wanted > 1800 ? 3600 : wanted > 50 ? 60 : wanted > 0.5 ? 1 : 0.001;
  const power = 10 ** Math.floor(Math.log10(wanted / unit));
  const step = power * [1, 2, 5, 10].find((multiple) => multiple * power * unit >= wanted) * unit;
  const suffix = { 3600: "h", 60: "min", 1: "s", 0.001: to > 1 ? "s" : "ms" }[unit];
  pen.font = `11px ${colour("--font")}`;
  for (let tick = Math.ceil(from / step); tick * step <= to; tick++) {
    const x = Math.round(((tick * step - from) / (to - from)) * width);
    const label = tick ? `${Number(((tick * step) / (suffix === "s" ? 1 : unit)).toPrecision(9))} ${suffix}` : "0";
    pen.fillStyle = colour("--line");
    pen.fillRect(x, 4, 1, height);
    pen.fillStyle = colour("--muted");
    if (x + 5 + pen.measureText(label).width < width) pen.fillText(label, x + 5, 14);
  }
}

function drawLane(pen, colour, worker, x, width, top, height) {
  let painted = -Infinity;
  for (const attempt of worker.attempts) {
    const [left, right] = [Math.floor(x(attempt.start)), x(attempt.end)];
    if (right <= painted || right < 0 || left > width || standsOut(attempt)) continue;
    drawAttempt(pen, colour, attempt, left, right, top, height);
    painted = Math.ceil(right);
  }
  // These go on top, and wide enough to see however brief they were.
  for (const attempt of worker.attempts.filter(standsOut)) {
    const left = Math.floor(x(attempt.start));
    drawAttempt(pen, colour, attempt, left, Math.max(x(attempt.end), left + 4), top, height);
  }
  if (worker.lost !== null) {
    pen.fillStyle = colour("--bad");
    pen.fillRect(Math.min(x(worker.lost), width - 2), top - 3, 2, height + 6);
  }
}

function drawAttempt(pen, colour, attempt, left, right, top, height) {
  const { outcome } = attempt;
  const width = right - left > 4 ? Math.floor(right) - left - 1 : Math.max(Math.ceil(right) - left, 1);
  const unfinished = outcome === "killed" || outcome === "dead";
  pen.fillStyle = colour(FAILURES.has(outcome) ? "--bad" : unfinished ? "--faint" : stageColour(attempt.stage));
  pen.globalAlpha = outcome === "running" ? 0.55 : 1;
  pen.beginPath();
  pen.roundRect(left, top, width, height, width > 6 ? 3 : 0);
  pen.fill();
  pen.globalAlpha = 1;
  if (attempt.number > 0) {
    Object.assign(pen, { strokeStyle: colour("--text"), lineWidth: 2 });
    pen.setLineDash(attempt.backup ? [3, 3] : []);
    pen.stroke();
  }
  const label =
    FAILURES.has(outcome) && width > 70 ? `${attempt.partition} ${outcome.replace("_", " ")}` : `${attempt.partition}`;
  if (width > 10 + 7 * label.length) {
    pen.fillStyle = colour("--card");
    pen.fillText(label, Math.max(left, 0) + 5, top + height / 2 + 4);
  }
}
