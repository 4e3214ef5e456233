// Latency against accuracy. A variant is on the front if no other is both as fast and as accurate.

const TRADEOFFS_PER_PAGE = 2;

function tradeoffChart({ device, subject, metric, points }) {
  const front = points.filter((point) => point.front);
  const xRange = extent(points.map(({ ms }) => ms));
  const described = ({ ms, score }) => `${ms} ms, ${score}%`;
  const place = (x, y, point, at) => {
    const kind = point.front ? "front" : point.fault ? "faulty failed" : "beaten";
    const spot = dot(x(point.ms), y(point.score), `${point.name}: ${described(point)}`, kind);
    const number = svg("text", { x: x(point.ms), y: y(point.score) - 8, "text-anchor": "middle" }, at + 1);
    return [spot, point.front && number];
  };
  const chart = plot({
    label: `${metric} against latency. On the front: ${front.map(({ name }) => name).join(", ") || "none"}`,
    unit: `${metric} %`,
    xRange,
    yRange: extent(points.map(({ score }) => score)),
    xTicks: ticks(xRange, 4).map(withUnit("ms")),
    draw: (x, y) => [
      trace(front.map(({ ms, score }) => [x(ms), y(score)])),
      points.filter((point) => !point.front).map((point) => place(x, y, point)),
      front.map((point, at) => place(x, y, point, at)),
    ],
  });
  const named = (point) => [link(report.rows[point.index], {}, point.name), " ", muted(described(point))];
  const numbered = front.map((point, at) => html("li", {}, muted(`${at + 1} `), named(point)));
  // A finger or a keyboard cannot hover over a dot to learn its name.
  const others = points.filter((point) => !point.front).map((point) => html("li", {}, named(point), " ", point.fault));
  const rest = html("details", {}, html("summary", {}, `${others.length} off the front`), html("ul", {}, others));
  return part(device, subject, chart, html("ol", { class: "front-list" }, numbered), others.length > 0 && rest);
}

function drawTradeoffs() {
  paged(byId("tradeoffs"), report.tradeoffs, TRADEOFFS_PER_PAGE, (page) => page.map(tradeoffChart));
}
