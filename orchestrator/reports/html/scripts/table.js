// The sortable table.

const ROWS_PER_PAGE = 50;
const alphabet = new Intl.Collator("en", { numeric: true });
const worstFirst = Object.keys(report.grades);

const textColumn = (title, key, draw = (row) => row[key]) => ({ title, draw, value: (row) => row[key] });
const numberColumn = (title, key, draw = (row) => row[key]) => ({
  ...textColumn(title, key, (row) => figure(draw(row))),
  kind: "number",
});

// With more metrics than this, the rest are only in each result's details.
const MOST_METRIC_COLUMNS = 6;
const metricNames = distinct(report.rows.flatMap((row) => row.metrics), "name").slice(0, MOST_METRIC_COLUMNS);

function metricColumn(title) {
  const value = (row) => row.metrics.find(({ name }) => name === title)?.value;
  return { title, kind: "number", value, draw: (row) => figure(value(row)) };
}

// A command has no latency, so its time from start to exit stands here.
const timeOf = (row) => row.avg ?? row.wall;
const AVERAGE_COLUMN = { title: "Avg ms", kind: "number", value: timeOf, draw: (row) => figure(timeOf(row)) };
const LATENCY_COLUMNS = [
  numberColumn("±95%", "spread", spread),
  numberColumn("p99", "p99"),
  numberColumn("Peak MB", "memory"),
];
// Empty columns would push the others out of sight.
const anyHas = (key) => report.rows.some((row) => row[key] != null);

/** A narrow table shows only the mark, to leave room for the figures. */
function verdictOf({ grade }) {
  const { word } = report.grades[grade];
  return html("span", { title: word }, badge(grade, html("span", { class: "word" }, word)));
}

const COLUMNS = [
  { title: "Verdict", draw: verdictOf, value: (row) => worstFirst.indexOf(row.grade) },
  { ...textColumn("Device", "device"), kind: "device" },
  textColumn("Job", "job", (row) => link(row, {}, wrapping(row.job))),
  (anyHas("avg") || anyHas("wall")) && AVERAGE_COLUMN,
  ...(anyHas("avg") ? LATENCY_COLUMNS : []),
  ...metricNames.map(metricColumn),
  report.compared && { ...numberColumn("Change", "change", change), kind: "pinned" },
].filter(Boolean);

const order = { column: null, sign: 1 };

/** What was not measured goes last, in either direction. */
function compareRows(one, other) {
  const [a, b] = [order.column.value(one), order.column.value(other)];
  if (a == null || b == null) return (a == null) - (b == null);
  return order.sign * (typeof a === "string" ? alphabet.compare(a, b) : a - b);
}

function drawTable(rows) {
  const sortBy = (column, position) => {
    Object.assign(order, { column, sign: order.column === column ? -order.sign : 1 });
    drawTable(rows);
    byId("table").querySelectorAll("th button")[position].focus();
  };
  const header = (column, position) => {
    const direction = order.column !== column ? null : order.sign > 0 ? "ascending" : "descending";
    const button = html("button", { click: () => sortBy(column, position) }, column.title);
    return html("th", { class: column.kind, scope: "col", "aria-sort": direction }, button);
  };
  const line = (row) => html("tr", {}, COLUMNS.map((column) => html("td", { class: column.kind }, column.draw(row))));
  paged(byId("table"), order.column ? [...rows].sort(compareRows) : rows, ROWS_PER_PAGE, (page) => {
    const head = html("thead", {}, html("tr", {}, COLUMNS.map(header)));
    return html("div", { class: "scroller" }, html("table", {}, head, html("tbody", {}, page.map(line))));
  });
}
