// Building blocks. Strings only ever become text nodes, so a name or a log cannot turn into markup.

const byId = (id) => document.getElementById(id);

/** The JSON in one of the page's compressed blocks. */
function unpack(id) {
  const bytes = Uint8Array.from(atob(byId(id).textContent), (letter) => letter.charCodeAt(0));
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"))).json();
}

const report = await unpack("overview");

// Control characters, and those that reverse the text after them.
const UNPRINTABLE = /[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

/** Replaces a node's children. Lists are flattened, and null, false and "" are left out. */
function fill(node, ...children) {
  const present = children.flat(Infinity).filter((child) => child || child === 0);
  node.replaceChildren(...present.map((one) => (one instanceof Node ? one : `${one}`.replace(UNPRINTABLE, "\ufffd"))));
  return node;
}

function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value != null) node.setAttribute(name, value);
  }
  return fill(node, children);
}

const html = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const muted = (...children) => html("span", { class: "muted" }, children);
const mark = (grade) => html("span", { class: `mark ${grade}`, "aria-hidden": true }, report.grades[grade].symbol);
const badge = (grade, word = report.grades[grade].word) => html("span", { class: `badge ${grade}` }, mark(grade), word);
const link = (row, attributes, ...children) => html("a", { href: row.address, ...attributes }, children);
const option = (value) => html("option", { value }, value);

/** A label that can wrap between its parts, as after `prepare=`, and so need not break inside a word. */
const wrapping = (label) => label.split(/(?<=[=:,+])(?=\D)/).map((piece, at) => [at > 0 && html("wbr"), piece]);

const figure = (value) => value ?? "-";
const amount = (value, unit) => (unit ? `${value} ${unit}` : `${value}`);
const percent = (share) => `${(share * 100).toFixed(1)}%`;
const signed = (share) => (share < 0 ? "−" : "+") + percent(Math.abs(share));
const spread = (row) => (row.spread == null ? null : `±${percent(row.spread)}`);
const distinct = (rows, key) => [...new Set(rows.map((row) => row[key]))];

const ARROWS = { regression: "▲", improvement: "▼", drift: "drift" };
// A metric may be better when it rises, so an arrow would mislead.
const WORDS = { regression: "worse", improvement: "better", drift: "drift" };

function outcomeOf({ outcome, metric }) {
  return html("b", { class: `change ${outcome}` }, !metric && ARROWS[outcome], " ", outcome);
}

/** The change since the baseline. A confirmed one gets a mark and a colour, and an inconclusive one a `?`. */
function change(row) {
  const doubt = row.outcome === "inconclusive" ? "?" : "";
  const size = row.change == null ? row.outcome : signed(row.change) + doubt;
  const words = row.metric ? [row.metric, size, WORDS[row.outcome]] : [ARROWS[row.outcome], size];
  return html("span", { class: `change ${row.outcome}`, title: row.outcome }, words.join(" ").trim());
}

/** Draws `items` a page at a time, so that thousands of results cost no more than a few. */
function paged(host, items, size, draw) {
  const [content, position] = [html("div"), muted()];
  let start = 0;
  const turn = (by) => {
    if (start + by < 0 || (by && start + by >= items.length)) return;
    start += by;
    const end = Math.min(start + size, items.length);
    fill(content, draw(items.slice(start, end)));
    fill(position, `${start + 1}–${end} of ${items.length}`);
    previous.ariaDisabled = start === 0;
    next.ariaDisabled = end === items.length;
  };
  const previous = html("button", { class: "control", click: () => turn(-size) }, "Previous");
  const next = html("button", { class: "control", click: () => turn(size) }, "Next");
  turn(0);
  return fill(host, content, items.length > size && html("div", { class: "pager" }, position, previous, next));
}
