// Ties the page together: the filter, the chosen result (kept in the address, so it can be linked to) and the theme.

function applyFilter() {
  const [words, only] = [byId("search").value.toLowerCase().split(/\s+/), byId("only").value];
  const matches = (row) => {
    const fields = [row.device, row.job, row.runtime, report.grades[row.grade]?.word, row.concerns, row.outcome];
    const text = fields.join(" ").toLowerCase();
    return (!only || only === row.grade || only === row.outcome) && words.every((word) => text.includes(word));
  };
  const rows = report.rows.filter(matches);
  fill(byId("count"), `${rows.length} of ${report.rows.length}`);
  drawGrid(rows);
  drawAttention(rows, report.missing.filter(matches));
  drawTable(rows);
  highlightChosen();
}

function chosenRow() {
  const named = report.rows[location.hash.match(/^#result-(\d+)$/)?.[1]];
  return named ?? report.rows.find(needsAttention) ?? report.rows[0];
}

function highlightChosen() {
  const address = `#result-${chosenRow().index}`;
  for (const one of byId("results").querySelectorAll("a")) one.ariaCurrent = one.hash === address ? "true" : null;
}

async function showChosen() {
  const row = chosenRow();
  const details = await loadDetails(row.index);
  if (row === chosenRow()) drawDetails(row, details); // another may have been chosen meanwhile
  highlightChosen();
}

/** Where the panel is below the results and not beside them, go to it. Escape comes back. */
let opener;
function revealDetails(event) {
  const chosen = event.target.closest("a[href^='#result-']");
  if (!chosen) return;
  opener = chosen;
  if (getComputedStyle(byId("details")).position === "sticky") return;
  setTimeout(() => {
    byId("details").focus({ preventScroll: true });
    byId("details").scrollIntoView();
  });
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const dark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = dark ? "light" : "dark";
}

byId("theme").addEventListener("click", switchTheme);
if (report.rows.length) {
  byId("search").addEventListener("input", applyFilter);
  byId("only").addEventListener("change", applyFilter);
  byId("results").addEventListener("click", highlightChosen); // turning a page draws new links
  byId("details").addEventListener("keydown", (event) => event.key === "Escape" && opener?.focus());
  addEventListener("click", revealDetails);
  addEventListener("hashchange", showChosen);
  document.querySelector("main").hidden = false;
  applyFilter();
  await showChosen();
}
