// The pivot: a column for each value of a chosen parameter, and a row for each device and the rest of the job.

const axes = [...new Set(report.rows.flatMap((row) => Object.keys(row.params)))];

function drawPivot(rows) {
  const axis = byId("axis").value;
  const having = rows.filter((row) => Object.hasOwn(row.params, axis));
  const values = [...new Set(having.map((row) => row.params[axis]))];
  const lines = new Map();
  for (const row of having) {
    const others = Object.entries(row.params).filter(([name]) => name !== axis);
    const rest = [row.name, ...others.map((pair) => pair.join("="))].join(" ");
    const key = JSON.stringify([row.device, rest]);
    if (!lines.has(key)) lines.set(key, { device: row.device, rest, cells: new Map() });
    lines.get(key).cells.set(row.params[axis], row);
  }
  const devices = distinct(having, "device");
  const byDevice = devices.flatMap((device) => [...lines.values()].filter((line) => line.device === device));
  const titled = byDevice.map(({ device, rest, cells }) => [() => [html("b", {}, device), " ", wrapping(rest)], cells]);
  drawCells(byId("pivot"), titled, values, (value) => wrapping(`${axis}=${value}`));
}
