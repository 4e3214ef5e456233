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
  if (avg == null) return null;
  const measured = Object.entries(others).filter(([, value]) => value != null);
  const average = html("p", { class: "figure" }, avg, " ", html("small", {}, "ms ", spread(row)));
  return html("div", { class: "figures" }, average, html("dl", {}, measured.map(pair)));
}

function failure(row, { logs }) {
  if (!row.error) return null;
  const cause = html("p", {}, html("b", {}, `${row.error.code}: `), row.error.message);
  return [
    html("div", { class: `note ${row.grade}` }, cause, fix(row.error)),
    Object.entries(logs).map(([name, tail]) => part("End of the log", name, html("pre", { tabindex: 0 }, tail))),
  ];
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

const longRun = ({ sustained, energy }) => [
  sustained && part("Sustained speed", "", html("p", {}, sustained)),
  energy && part("Energy", "", html("p", {}, energy)),
];

function setup(details) {
  const lines = Object.entries(details.setup).map(pair);
  return lines.length > 0 && part("Setup", "", html("dl", { class: "setup" }, lines));
}

function drawDetails(row, details) {
  const panel = fill(
    byId("details"),
    heading(row),
    figures(row, details),
    failure(row, details),
    details.warnings.map((text) => html("p", { class: "note doubtful" }, text)),
    details.metrics.map(metricPart),
    longRun(details),
    verdicts(row, details),
    comparison(row, details),
    [distributionChart, launchChart, temperatureChart, layerChart, historyChart].map((chart) => chart(details)),
    setup(details),
  );
  panel.scrollTop = 0;
  for (const log of panel.querySelectorAll("pre")) log.scrollTop = log.scrollHeight;
}
