// Building elements. A string only ever becomes a text node or an attribute's value, never markup.

// h("td.number", { title: "…" }, child, …). Children may be nested in arrays; null, false and "" are left out.
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) {
      if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
      else if (value !== null && value !== false) element.setAttribute(name, value);
    }
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

// A part of the page that is rebuilt only when its data changes, which keeps selections and open details as they are.
export function region(selector, render) {
  const element = h(selector, { hidden: "" });
  let shown;
  element.show = (data) => {
    const text = JSON.stringify(data);
    if (text === shown) return;
    shown = text;
    const toggled = new Map([...element.querySelectorAll("details")].map((each) => [each.dataset.key, each.open]));
    const scrolled = [...element.querySelectorAll(".scroll")].map((each) => each.scrollLeft);
    fill(element, render(data));
    element.hidden = !element.hasChildNodes();
    for (const each of element.querySelectorAll("details")) each.open = toggled.get(each.dataset.key) ?? each.open;
    element
      .querySelectorAll(".scroll")
      .forEach((each, index) => scrolled[index] && (each.scrollLeft = scrolled[index]));
  };
  return element;
}

// `columns` are [heading, cell from row, class].
export function table(columns, rows, attributes = () => ({})) {
  const cell = (tag, kind, content) => h(kind ? `${tag}.${kind}` : tag, content);
  const head = h(
    "tr",
    columns.map(([heading, , kind]) => cell("th", kind, heading)),
  );
  const line = (row) =>
    h(
      "tr",
      attributes(row),
      columns.map(([, value, kind]) => cell("td", kind, value(row))),
    );
  return h("div.card.scroll", h("table", h("thead", head), h("tbody", rows.map(line))));
}

export function pairs(entries) {
  return h(
    "dl.pairs",
    entries.map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );
}

export function select(label, options, onchange) {
  const choices = options.map(([value, text]) => h("option", { value }, text));
  return h("select", { "aria-label": label, onchange }, choices);
}

export function badge(state) {
  return h("span.badge", { "data-state": state }, state.replace("_", " "));
}

export function bar(fraction, state) {
  const done = h("span");
  done.style.width = `${100 * fraction}%`;
  return h("span.bar", { role: "progressbar", "aria-valuenow": Math.floor(100 * fraction), "data-state": state }, done);
}

// `job.py:12`, with the whole path as its tooltip.
export function site(path) {
  return path && h("code.site", { title: path }, path.split("/").pop());
}

export function setTrail(title, ...links) {
  document.title = `${title} · Thresher`;
  fill(
    document.getElementById("trail"),
    links.map(([text, href]) => h(href ? "a" : "span", { href: href ?? null }, text)),
  );
}

export const jobLink = (id) => `/jobs/${encodeURIComponent(id)}`;
export const runLink = (run) => `/runs/${encodeURIComponent(run)}`;

// The custom property that holds a stage's colour.
export const stageColour = (stage) => `--stage-${stage % 5}`;

export function swatch(stage) {
  const element = h("span.swatch");
  element.style.background = `var(${stageColour(stage)})`;
  return element;
}
