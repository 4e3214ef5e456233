// The charts of one result. Each returns nothing if its data was not measured.

const part = (title, note, ...content) =>
  html("section", {}, html("h3", {}, title, " ", html("small", {}, note)), content);

function distributionChart({ histogram, latency }) {
  if (!histogram) return null;
  const { low, high, counts } = histogram;
  const [xRange, yRange] = [extent([low, high]), [0, Math.max(...counts)]];
  const edge = (bin) => low + ((high - low) * bin) / counts.length;
  const bar = (x, y, count, bin) => {
    const width = Math.max(x(edge(bin + 1)) - x(edge(bin)) - 1, 3);
    const text = `${count} from ${edge(bin).toPrecision(4)} to ${edge(bin + 1).toPrecision(4)} ms`;
    return svg("rect", { class: "bar", x: x(edge(bin)), y: y(count), width, height: y(0) - y(count) }, tip(text));
  };
  const percentiles = (x) => {
    const apart = x(latency.p99) - x(latency.p50) > 26;
    return ["p50", apart && "p99"].map((name) => latency[name] != null && marker(x(latency[name]), name));
  };
  const chart = plot({
    label: `Histogram of latencies from ${latency.min} to ${latency.max} ms`,
    unit: "count",
    xRange,
    yRange,
    xTicks: ticks(xRange, 5).map(withUnit("ms")),
    yTicks: ticks(yRange, 3, 1),
    draw: (x, y) => [counts.map((count, bin) => bar(x, y, count, bin)), percentiles(x)],
  });
  return part("Latency distribution", `${counts.reduce((sum, count) => sum + count)} samples`, chart);
}

function launchChart({ launches, histogram }) {
  if (launches.length < (histogram ? 2 : 1)) return null;
  const xRange = [launches[0].number - 0.5, launches.at(-1).number + 0.5];
  const whisker = (x, y, { number, min, avg, max }) => [
    svg("line", { class: "range", x1: x(number), x2: x(number), y1: y(min ?? avg), y2: y(max ?? avg) }),
    dot(x(number), y(avg), `Launch ${number}: min ${figure(min)}, average ${avg}, max ${figure(max)} ms`),
  ];
  const chart = plot({
    label: `Each launch's average: ${launches.map((launch) => launch.avg).join(", ")} ms`,
    unit: "ms",
    xRange,
    yRange: extent(launches.flatMap(({ min, avg, max }) => [min ?? avg, max ?? avg])),
    xTicks: ticks(xRange, 10, 1),
    draw: (x, y) => launches.map((launch) => whisker(x, y, launch)),
  });
  return part("Launches", `min, average and max${histogram ? "" : "; the runtime gave no samples"}`, chart);
}

function temperatureChart({ temperatures }) {
  if (!temperatures.length) return null;
  const degrees = temperatures.map(([, celsius]) => celsius);
  const xRange = [0, temperatures.at(-1)[0] || 1];
  const chart = plot({
    label: `Temperature over time, peaking at ${Math.max(...degrees)} °C`,
    unit: "°C",
    xRange,
    yRange: extent(degrees),
    xTicks: ticks(xRange, 5).map(withUnit("s")),
    draw: (x, y) => [
      trace(temperatures.map(([seconds, celsius]) => [x(seconds), y(celsius)])),
      temperatures.map(([seconds, celsius, throttled]) =>
        dot(x(seconds), y(celsius), `${celsius} °C at ${seconds} s`, throttled ? "ring" : ""),
      ),
    ],
  });
  const anyThrottled = temperatures.some(([, , throttled]) => throttled);
  return part("Temperature", `hottest zone${anyThrottled ? "; rings are throttled launches" : ""}`, chart);
}

function windowChart(windows) {
  const xRange = [0, windows.at(-1).seconds];
  const spot = (x, y, { seconds, ms, throttled }) =>
    dot(x(seconds), y(ms), `${ms} ms until ${seconds} s${throttled ? ", throttled" : ""}`, throttled ? "ring" : "");
  return plot({
    label: `Latency by window, from ${windows[0].ms} to ${windows.at(-1).ms} ms`,
    unit: windows.some(({ throttled }) => throttled) ? "ms by window; rings are throttled" : "ms by window",
    xRange,
    yRange: extent(windows.map(({ ms }) => ms)),
    xTicks: ticks(xRange, 5).map(withUnit("s")),
    draw: (x, y) => [
      trace(windows.map(({ seconds, ms }) => [x(seconds), y(ms)])),
      windows.map((one) => spot(x, y, one)),
    ],
  });
}

function layerChart({ profile }) {
  if (!profile) return null;
  const rows = profile.slowest.map(({ number, operator, name, place, shapes, ms, share }) => {
    const bar = html("span", { class: "length" });
    bar.style.width = percent(share / profile.slowest[0].share);
    const title = [operator, name, place, shapes].filter(Boolean).join(" · ");
    const label = html("span", { class: "name", title }, `${number} ${operator} `, muted(shapes ?? name));
    return html("li", {}, label, html("span", {}, bar), html("span", {}, `${ms} ms`), muted(percent(share)));
  });
  return part("Layers", `the ${rows.length} slowest of ${profile.count}`, html("ol", { class: "layers" }, rows));
}

function historyChart({ history }) {
  if (!history || history.values.length < 2) return null;
  const { metric, unit, better, runs, dates, values, steps } = history;
  const last = values.length - 1;
  const stepMarker = (x, { at, change }) =>
    marker(x(at - 0.5), signed(change), change > 0 === (better === "higher") ? "improvement" : "regression");
  const chart = plot({
    label: `${metric ?? "Average time"} over ${values.length} runs, from ${values[0]} to ${amount(values[last], unit)}`,
    unit,
    xRange: [0, last],
    yRange: extent(values),
    xTicks: [[0, dates[0], "start"], [last, dates[last], "end"]],
    draw: (x, y) => [
      steps.map((step) => stepMarker(x, step)),
      trace(values.map((value, at) => [x(at), y(value)])),
      values.map((value, at) => dot(x(at), y(value), `${amount(value, unit)} in run ${runs[at]}`)),
    ],
  });
  const note = ({ at, before, after }) =>
    html("p", {}, `Step from ${before} to ${amount(after, unit)} in ${runs[at]}, on ${dates[at]}`);
  return part(metric ? `History of ${metric}` : "History", `${values.length} runs`, chart, steps.map(note));
}
