// The frame that every chart shares: scales, axes and grid lines.

const PLOT = { width: 460, height: 132, left: 42, right: 14, top: 20, bottom: 20 };

/** The range of `values`, with some room at both ends. */
function extent(values) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const room = (high - low || Math.abs(high) || 1) * 0.08;
  return [low - room, high + room];
}

/** About `count` round values in a range, each with its label. */
function ticks([low, high], count, leastStep = 0) {
  const rough = Math.max((high - low) / count, leastStep);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough * 0.8);
  const first = Math.ceil(low / step);
  const values = Array.from({ length: Math.floor(high / step) - first + 1 }, (_, index) => (first + index) * step);
  return values.map((value) => [value, Number(value.toPrecision(10))]);
}

const scale = ([low, high], from, to) => (value) => from + ((value - low) / (high - low)) * (to - from);
const withUnit = (unit) => ([value, label]) => [value, `${label} ${unit}`];

/** A chart. `draw` gets the two scales and returns the marks. */
function plot({ label, unit, xRange, yRange, xTicks, yTicks = ticks(yRange, 4), draw }) {
  const { width, height, left, right, top, bottom } = PLOT;
  const [x, y] = [scale(xRange, left, width - right), scale(yRange, height - bottom, top)];
  const rule = (at) => svg("line", { class: "rule", x1: left, x2: width - right, y1: at, y2: at });
  const caption = (at, anchor, text) => svg("text", { x: at[0], y: at[1], "text-anchor": anchor }, text);
  return svg(
    "svg",
    { class: "plot", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label },
    unit?.length > 5 ? caption([0, 10], "start", unit) : caption([left - 6, 10], "end", unit),
    rule(height - bottom),
    yTicks.map(([value, text]) => [rule(y(value)), caption([left - 6, y(value) + 4], "end", text)]),
    xTicks.map(([value, text, anchor = "middle"]) => caption([x(value), height - 4], anchor, text)),
    draw(x, y),
  );
}

const tip = (text) => svg("title", {}, text);
const dot = (cx, cy, text, kind = "") => svg("circle", { class: `dot ${kind}`, cx, cy, r: 3 }, tip(text));
const trace = (points) => svg("polyline", { class: "trace", points: points.join(" ") });

/** A labelled vertical line across a chart. */
const marker = (x, text, kind = "") =>
  svg(
    "g",
    { class: `marker ${kind}` },
    svg("line", { x1: x, x2: x, y1: PLOT.top - 6, y2: PLOT.height - PLOT.bottom }),
    svg("text", { x, y: PLOT.top - 10, "text-anchor": "middle" }, text),
  );
