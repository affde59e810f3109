// Describing elements, for Preact to make or update. A string only ever becomes text or an attribute's value.

import { choose, chosen, chosenNumber } from "./address.js";
import { connection } from "./api.js";
import { count, plain } from "./format.js";
import { createElement } from "./vendor/preact-11.3.0.mjs";

export { Component, createRef, render } from "./vendor/preact-11.3.0.mjs";

// h("td.number", { title: "…" }, child, …), or h(SomeComponent, { … }). Null and false children are left out.
export function h(selector, ...children) {
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  if (typeof selector !== "string") return createElement(selector, attributes, ...children);
  const [tag, ...classes] = selector.split(".");
  return createElement(tag, { class: classes.join(" ") || null, ...attributes }, ...children);
}

// `columns` are [heading, cell from row, class]. Rows keep their elements from one refresh to the next by their `id`.
export function table(columns, rows, attributes = () => ({})) {
  const cell = (tag, kind, content) => h(kind ? `${tag}.${kind}` : tag, content);
  const headings = columns.map(([heading, , kind]) => cell("th", kind, heading));
  const cells = (row) => columns.map(([, value, kind]) => cell("td", kind, value(row)));
  const lines = rows.map((row) => h("tr", { key: row.id, ...attributes(row) }, cells(row)));
  return h("div.card.scroll", h("table", h("thead", h("tr", headings)), h("tbody", lines)));
}

export function pairs(entries) {
  const items = entries.map(([name, value]) => h("div", h("dt", name), h("dd", value)));
  return h("dl.pairs", items);
}

// The controls below keep their values in the address. Changing a filter goes back to the first page.

export function select(label, name, options) {
  const onChange = (event) => choose({ [name]: event.target.value, page: null });
  const choices = options.map(([value, text]) => h("option", { key: value, value }, text));
  return h("select", { "aria-label": label, value: chosen(name), onChange }, choices);
}

export function searchBox(label) {
  const onInput = ({ target }) => choose({ search: target.value, page: null }, { replace: chosen("search") !== "" });
  const placeholder = "Search names, files and errors";
  return h("input", { type: "search", placeholder, "aria-label": label, value: chosen("search"), onInput });
}

export const chosenPage = () => chosenNumber("page") || 1;

// `total` is null if it is only known whether there are `more`.
export function pager({ page, size, shown, total = null, more }) {
  const start = (page - 1) * size;
  const turn = (text, to, enabled) => {
    const onClick = () => enabled && choose({ page: to > 1 ? to : null });
    return h("button", { "aria-disabled": String(!enabled), onClick }, text); // `disabled` would drop the focus
  };
  if (page === 1 && !more) return null;
  const range = `${count(start + 1)}–${count(start + shown)}${total === null ? "" : ` of ${count(total)}`}`;
  return h("div.pager", shown > 0 && range, turn("Previous", page - 1, page > 1), turn("Next", page + 1, more));
}

export function badge(state) {
  const known = state === "running" && connection.lost ? "unknown" : state;
  return h("span.badge", { "data-state": known }, known.replace("_", " "));
}

export function bar(fraction, state) {
  const attributes = { role: "progressbar", "aria-label": "done", "aria-valuenow": Math.floor(100 * fraction) };
  return h("span.bar", { ...attributes, "data-state": state }, h("span", { style: { width: `${100 * fraction}%` } }));
}

// What a program printed or raised.
export const output = (selector, text) => Boolean(text) && h(selector, plain(text));

// `job.py:12`, with the whole path as its tooltip.
export function site(path) {
  return Boolean(path) && h("code.site", { title: path }, path.split("/").pop());
}

// The custom property that holds a stage's colour.
export const stageColour = (stage) => `--stage-${stage % 5}`;

export const swatch = (stage) => h("span.swatch", { style: { background: `var(${stageColour(stage)})` } });
