// Attempts by worker, on a canvas: tens of thousands of them would be too many elements.

import { choose, chosen } from "./address.js";
import { attemptTitle } from "./attempts.js";
import { Component, createRef, h, stageColour } from "./dom.js";
import { duration } from "./format.js";

const AXIS = 24; // pixels
const FAILURES = new Set(["failed", "lost", "fetch_failed"]);
const KEYS = { failed: "failed or lost", retry: "retry", backup: "backup", killed: "killed" };
const DARK = matchMedia("(prefers-color-scheme: dark)");

// Takes the `data` of a job's /timeline. The zoom is in the address, as `from-to` in seconds.
export class Timeline extends Component {
  canvas = createRef();
  dragged = null; // [from, to], in pixels
  draw = () => this.paint();
  resizes = new ResizeObserver(this.draw);

  componentDidMount() {
    this.resizes.observe(this.canvas.current);
    DARK.addEventListener("change", this.draw);
  }

  componentDidUpdate(before) {
    if (before !== this.props) this.paint();
  }

  componentWillUnmount() {
    this.resizes.disconnect();
    DARK.removeEventListener("change", this.draw);
  }

  get zoom() {
    const [from, to] = chosen("zoom").split("-").map(Number);
    return to - from >= 1e-6 && to < 1e9 ? [from, to] : null;
  }

  get range() {
    return this.zoom ?? [0, this.props.data.duration || 1];
  }

  get laneHeight() {
    return this.workers.length > 16 ? 18 : 30;
  }

  toSeconds(x) {
    const [from, to] = this.range;
    return from + (x / this.canvas.current.clientWidth) * (to - from);
  }

  paint() {
    const canvas = this.canvas.current;
    const [width, lane] = [canvas.clientWidth, this.laneHeight];
    const height = AXIS + lane * this.workers.length;
    if (!width) return;
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    const colour = palette(canvas);
    const [from, to] = this.range;
    drawAxis(pen, colour, [from, to], width, height);
    const x = (seconds) => ((seconds - from) / (to - from)) * width;
    this.workers.forEach((worker, index) => drawLane(pen, colour, worker, x, width, AXIS + index * lane + 3, lane - 6));
    if (this.dragged) {
      Object.assign(pen, { fillStyle: colour("--text"), globalAlpha: 0.15 });
      pen.fillRect(this.dragged[0], 0, this.dragged[1] - this.dragged[0], height);
    }
  }

  under({ offsetX, offsetY }) {
    const attempts = this.workers[Math.floor((offsetY - AXIS) / this.laneHeight)]?.attempts ?? [];
    const [early, exact, late] = [-2, 0, 2].map((slack) => this.toSeconds(offsetX + slack));
    const near = attempts.filter((each) => each.start <= late && each.end >= early);
    return near.find(standsOut) ?? near.find((each) => each.start <= exact && each.end >= exact) ?? near[0];
  }

  pointer = {
    onPointerDown: (event) => {
      this.dragged = [event.offsetX, event.offsetX];
      event.target.setPointerCapture(event.pointerId);
    },
    onPointerMove: (event) => {
      const attempt = !this.dragged && this.under(event);
      this.setState({ tip: attempt && { attempt, x: event.offsetX / event.target.clientWidth, y: event.offsetY } });
      if (!this.dragged) return;
      this.dragged[1] = Math.max(0, Math.min(event.offsetX, event.target.clientWidth));
      this.paint();
    },
    onPointerUp: (event) => {
      const [from, to] = (this.dragged ?? [0, 0]).toSorted((a, b) => a - b);
      this.dragged = null;
      this.paint();
      if (to - from > 5) choose({ zoom: [from, to].map((x) => this.toSeconds(x).toFixed(6)).join("-") });
      else if (this.under(event)) choose({ attempt: this.under(event).id });
    },
    onPointerCancel: () => ((this.dragged = null), this.paint()),
    onPointerLeave: () => this.setState({ tip: null }),
  };

  render({ data }, { tip }) {
    if (data !== this.read) [this.read, this.workers] = [data, lanes(data)];
    const several = new Set(this.workers.map((worker) => worker.node)).size > 1;
    const name = ({ id, node, pid, lost }) =>
      h(
        lost === null ? "div" : "div.bad",
        { title: `Process ${pid} on ${node}` },
        several && h("span", node),
        several ? ` · ${id}` : `worker ${id}`,
        lost !== null && " lost",
      );
    const reset = this.zoom && h("button.link", { onClick: () => choose({ zoom: null }) }, "Show all");
    const keys = Object.entries(KEYS).map(([kind, text]) => h("span", h(`i.block.${kind}`), text));
    const canvas = h("canvas", {
      ref: this.canvas,
      role: "img",
      "aria-label": "Timeline. The list of attempts below has the same.",
      style: { height: `${AXIS + this.laneHeight * this.workers.length}px` },
      ...this.pointer,
    });
    const names = h("div.workers", { style: { lineHeight: `${this.laneHeight}px` } }, this.workers.map(name));
    return h(
      "section.timeline",
      h("div.heading", h("h2", "Timeline", h("small.wide-only", "drag to zoom")), h("div.legend", reset, keys)),
      h("div.card", names, h("div.plot", canvas, tip && tooltip(tip))),
    );
  }
}

// The workers, those of one node together.
function lanes({ workers }) {
  const named = ([id, stage, partition, number, backup, start, end, outcome, partitions]) => {
    return { id, stage, partition, number, backup, start: start / 1e6, end: end / 1e6, outcome, partitions };
  };
  const byNode = [...Map.groupBy(workers, (worker) => worker.node).values()].flat();
  return byNode.map((worker) => ({ ...worker, attempts: worker.attempts.map(named) }));
}

// `x` is a share of the width. Moving the tip by as much of its own keeps it inside.
function tooltip({ attempt, x, y }) {
  const style = { left: `${100 * x}%`, top: `${y - 8}px`, transform: `translate(${-100 * x}%, -100%)` };
  const outcome = `${attempt.outcome.replace("_", " ")}, ${duration(attempt.end - attempt.start)}`;
  return h("div.tip", { style }, h("strong", attemptTitle(attempt)), outcome);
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
