// What someone should act on: failures, regressions, drift, and jobs that only the baseline timed.

const PROBLEMS_PER_PAGE = 5;

const needsAttention = (row) => row.grade === "failed" || ["regression", "drift"].includes(row.outcome);

function problem(row) {
  const name = `${row.job} on ${row.device}`;
  const title = row.index == null ? name : link(row, {}, name);
  const failed = row.grade === "failed";
  return html(
    "li",
    {},
    html("h3", {}, title, failed && badge("failed", row.error?.code), row.outcome && change(row)),
    failed && row.error ? [html("p", {}, row.error.message), fix(row.error)] : html("p", {}, row.movement),
    whatChanged(row),
  );
}

function drawAttention(rows, missing) {
  const problems = [...rows.filter(needsAttention), ...missing];
  const list = paged(html("div"), problems, PROBLEMS_PER_PAGE, (page) => html("ul", {}, page.map(problem)));
  fill(byId("attention"), html("h2", {}, "Needs attention ", html("small", {}, problems.length)), list);
  byId("attention").hidden = !problems.length;
}

const NOT_RUN_PER_PAGE = 30;

function drawNotRun() {
  const byDevice = (jobs) => [...Map.groupBy(jobs, ({ device }) => device)];
  const list = ([device, jobs]) => part(device, "", html("ul", {}, jobs.map(({ job }) => html("li", {}, job))));
  const jobs = byDevice(report.notRun).flatMap(([, each]) => each);
  paged(byId("not-run"), jobs, NOT_RUN_PER_PAGE, (page) => byDevice(page).map(list));
}
