// The grid: a column for each device, and a row for each job.

const GRID = { mostCells: 1000, mostLines: 25 };
const MOVES = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };

function gridCell(row) {
  if (!row) return html("td");
  const { word } = report.grades[row.grade];
  const title = [`${row.job} on ${row.device}`, word, row.concerns].filter(Boolean).join(" · ");
  const [metric] = row.metrics.map(({ name, value, unit }) => amount(value, unit ?? name));
  const value = row.grade === "skipped" ? "skipped" : (row.error?.code ?? row.avg ?? metric ?? row.wall ?? "ok");
  const moved = row.outcome in ARROWS && !row.error;
  const note = moved ? change(row) : row.grade === "doubtful" && muted(row.concerns);
  const attributes = { class: `cell ${row.grade}`, tabindex: -1, title };
  const spoken = html("span", { class: "spoken" }, word);
  return html("td", {}, link(row, attributes, mark(row.grade), spoken, html("b", {}, value), star(row), note));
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

/** Each of `lines` is a function that draws its title, and its results by column. */
function drawCells(host, lines, columns, titleOf = (column) => column) {
  if (!lines.length) return fill(host, html("p", { class: "empty" }, "No result matches."));
  const line = ([title, cells]) =>
    html("tr", {}, html("th", { scope: "row" }, title()), columns.map((column) => gridCell(cells.get(column))));
  paged(host, lines, Math.min(GRID.mostLines, Math.ceil(GRID.mostCells / columns.length)), (page) => {
    const head = html("tr", {}, html("td"), columns.map((column) => html("th", { scope: "col" }, titleOf(column))));
    const grid = html("table", { keydown: moveInGrid }, html("thead", {}, head), html("tbody", {}, page.map(line)));
    grid.querySelector("a").tabIndex = 0;
    return html("div", { class: "scroller cells" }, grid);
  });
}

function drawGrid(rows) {
  const jobs = new Map(distinct(rows, "job").map((job) => [job, new Map()]));
  for (const row of rows) jobs.get(row.job).set(row.device, row);
  const lines = [...jobs].map(([job, cells]) => [() => wrapping(job), cells]);
  drawCells(byId("grid"), lines, distinct(rows, "device"));
}
