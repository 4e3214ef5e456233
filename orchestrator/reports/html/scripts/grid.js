// The grid: a column for each device, and a row for each job.

const GRID = { mostCells: 1000, mostJobs: 25 };
const MOVES = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };

function gridCell(row) {
  if (!row) return html("td");
  const { word } = report.grades[row.grade];
  const title = [`${row.job} on ${row.device}`, word, row.concerns].filter(Boolean).join(" · ");
  const [metric] = row.metrics.map(({ name, value, unit }) => amount(value, unit ?? name));
  const value = row.grade === "skipped" ? "skipped" : (row.error?.code ?? row.avg ?? metric ?? "ok");
  const moved = row.outcome in ARROWS && !row.error;
  const note = moved ? change(row) : row.grade === "doubtful" && muted(row.concerns);
  const attributes = { class: `cell ${row.grade}`, tabindex: -1, title };
  const spoken = html("span", { class: "spoken" }, word);
  return html("td", {}, link(row, attributes, mark(row.grade), spoken, html("b", {}, value), note));
}

/** The grid is one stop for Tab. The arrow keys move inside it, over any gaps. */
function moveInGrid(event) {
  const [from, move] = [event.target.closest("td"), MOVES[event.key]];
  if (!from || !move || event.altKey) return;
  event.preventDefault();
  let [down, across] = [from.parentNode.rowIndex, from.cellIndex];
  let cell;
  do cell = event.currentTarget.rows[(down += move[0])]?.cells[(across += move[1])];
  while (cell && !cell.querySelector("a"));
  if (!cell) return;
  event.currentTarget.querySelector("[tabindex='0']").tabIndex = -1;
  cell.firstChild.tabIndex = 0;
  cell.firstChild.focus();
}

function drawGrid(rows) {
  if (!rows.length) return fill(byId("grid"), html("p", { class: "empty" }, "No result matches."));
  const devices = distinct(rows, "device");
  const jobs = new Map(distinct(rows, "job").map((job) => [job, new Map()]));
  for (const row of rows) jobs.get(row.job).set(row.device, row);

  const line = ([job, cells]) =>
    html("tr", {}, html("th", { scope: "row" }, job), devices.map((device) => gridCell(cells.get(device))));
  const jobsPerPage = Math.min(GRID.mostJobs, Math.ceil(GRID.mostCells / devices.length));
  paged(byId("grid"), [...jobs], jobsPerPage, (page) => {
    const head = html("tr", {}, html("td"), devices.map((device) => html("th", { scope: "col" }, device)));
    const grid = html("table", { keydown: moveInGrid }, html("thead", {}, head), html("tbody", {}, page.map(line)));
    grid.querySelector("a").tabIndex = 0;
    return html("div", { class: "scroller" }, grid);
  });
}
