// A job's own metrics, in the panel of the chosen result.

function samplesChart({ name, unit, samples }) {
  if (samples.length < 2) return null;
  const xRange = [0.5, samples.length + 0.5];
  return plot({
    label: `${name} in each launch: ${samples.join(", ")}`,
    unit,
    xRange,
    yRange: extent(samples),
    xTicks: ticks(xRange, 10, 1),
    draw: (x, y) => samples.map((value, at) => dot(x(at + 1), y(value), `Launch ${at + 1}: ${amount(value, unit)}`)),
  });
}

function metricPart(metric) {
  const { name, unit, value, better, interval, difference, history } = metric;
  const note = [unit, interval && `95% interval ${interval}`].filter(Boolean).join(" · ");
  return [
    part(
      name,
      `${better} is better`,
      html("p", { class: "figure" }, value, " ", html("small", {}, note)),
      difference && html("p", {}, outcomeOf(difference), " ", difference.movement),
      samplesChart(metric),
    ),
    historyChart({ history }),
  ];
}
