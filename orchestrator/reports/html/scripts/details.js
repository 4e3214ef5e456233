// The panel for the chosen result.

const packs = new Map();

async function loadDetails(index) {
  const number = Math.floor(index / report.perPack);
  if (!packs.has(number)) packs.set(number, unpack(`pack-${number}`));
  return (await packs.get(number))[index % report.perPack];
}

const pair = ([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value));
const fix = (error) => error.fix && html("p", {}, html("b", {}, "Fix: "), error.fix);
const whatChanged = (row) => row.changed?.map((text) => html("p", {}, muted("Changed: "), text));

function heading(row) {
  const name = html("div", {}, html("h2", {}, row.job), muted(`on ${row.device}, with ${row.runtime}`));
  return html("div", { class: "heading" }, name, badge(row.grade));
}

function figures(row, { latency: { avg, ...others } }) {
  if (avg == null) {
    return row.wall != null && html("p", { class: "figure" }, row.wall, " ", html("small", {}, "ms from start to exit"));
  }
  const measured = Object.entries(others).filter(([, value]) => value != null);
  const average = html("p", { class: "figure" }, avg, " ", html("small", {}, "ms ", spread(row)));
  return html("div", { class: "figures" }, average, html("dl", {}, measured.map(pair)));
}

function verdicts(row, details) {
  if (row.error && details.verdicts.every(({ grade }) => grade === "unverified")) return null;
  const tile = ({ name, word, grade, evidence }) =>
    html("li", {}, html("h3", {}, name, badge(grade, word)), evidence.map((line) => html("p", {}, muted(line))));
  return html("ul", { class: "verdicts" }, details.verdicts.map(tile));
}

/** The job's time comes first. A metric that the result has is compared in its own section. */
function comparison(row, { differences: [time, ...others] }) {
  if (!time) return null;
  const lines = others.map((one) => html("p", {}, outcomeOf(one), " ", one.movement));
  return part("Against the baseline", outcomeOf(time), html("p", {}, time.movement), lines, whatChanged(row));
}

const longRun = ({ sustained, windows, energy }) => [
  sustained && part("Sustained speed", "", html("p", {}, sustained), windowChart(windows)),
  energy && part("Energy", "", html("p", {}, energy)),
];

const earlierTries = ({ attempts }) =>
  attempts.length > 0 && part("Earlier tries", "", attempts.map((text) => html("p", {}, text)));

function setup(details) {
  const lines = Object.entries(details.setup).map(pair);
  return lines.length > 0 && part("Setup", "", html("dl", { class: "setup" }, lines));
}

function drawDetails(row, details, isLinkBroken) {
  const panel = fill(
    byId("details"),
    isLinkBroken && html("p", { class: "note doubtful" }, "The link names no result of this run. Here is another."),
    heading(row),
    figures(row, details),
    failure(row, details),
    details.warnings.map((text) => html("p", { class: "note doubtful" }, text)),
    details.metrics.map(metricPart),
    longRun(details),
    comparison(row, details),
    historyChart(details),
    verdicts(row, details),
    earlierTries(details),
    [distributionChart, launchChart, temperatureChart, layerChart].map((chart) => chart(details)),
    setup(details),
    !row.error && reproduction(details),
  );
  panel.scrollTop = 0;
}
