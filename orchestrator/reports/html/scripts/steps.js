// When did it get slower? The histories that have a lasting step, with those that got worse first.

const STEPS_PER_PAGE = 2;

async function steppedCharts(row) {
  const { history, metrics } = await loadDetails(row.index);
  const stepped = [history, ...metrics.map((metric) => metric.history)].filter((one) => one?.steps.length);
  const title = html("h3", {}, link(row, {}, `${row.job} on ${row.device}`));
  return [title, stepped.map((one) => historyChart({ history: one }))];
}

function drawSteps(rows) {
  const stepped = ["worse", "better"].flatMap((step) => rows.filter((row) => row.step === step));
  if (!stepped.length) {
    return fill(byId("steps"), html("p", {}, muted("No job has a lasting step. Choose a result to see its history.")));
  }
  const item = (row) => {
    const place = html("li");
    steppedCharts(row).then((charts) => fill(place, charts));
    return place;
  };
  paged(byId("steps"), stepped, STEPS_PER_PAGE, (page) => html("ul", {}, page.map(item)));
}
