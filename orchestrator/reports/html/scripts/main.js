// Ties the page together: the filter, the chosen result (kept in the address, so it can be linked to) and the theme.

function applyFilter() {
  const matches = filterOf(byId("search").value, byId("only").value);
  const rows = report.rows.filter(matches);
  fill(byId("count"), `${rows.length} of ${report.rows.length}`);
  drawGrid(rows);
  drawAttention(rows, report.missing.filter(matches));
  if (byId("pivot")) drawPivot(rows);
  if (byId("steps")) drawSteps(rows);
  drawTable(rows);
  highlightChosen();
}

/** A chat or a mail program may escape a link anew, and a person may type its parameters in any order. */
function meaningOf(address) {
  const [device, job, ...params] = address.split("/").map(unescaped);
  return JSON.stringify([device, job, params.sort()]);
}

function unescaped(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function linkedRow() {
  if (!location.hash) return undefined;
  const meant = meaningOf(location.hash);
  const exact = report.rows.find((row) => row.address === location.hash);
  return exact ?? report.rows.find((row) => meaningOf(row.address) === meant);
}

const chosenRow = () => linkedRow() ?? report.rows.find(needsAttention) ?? report.rows[0];

function highlightChosen() {
  const { address } = chosenRow();
  for (const one of byId("results").querySelectorAll("a")) one.ariaCurrent = one.hash === address ? "true" : null;
}

async function showChosen() {
  const row = chosenRow();
  const details = await loadDetails(row.index);
  if (row !== chosenRow()) return; // Another was chosen meanwhile.
  drawDetails(row, details, location.hash && !linkedRow());
  highlightChosen();
  if (location.hash) revealDetails();
}

/** Goes to the panel, unless it is already in sight beside the results. */
function revealDetails() {
  const panel = byId("details");
  const { top } = panel.getBoundingClientRect();
  if (getComputedStyle(panel).position !== "sticky" || top > innerHeight / 2) {
    panel.focus({ preventScroll: true });
    panel.scrollIntoView();
  }
}

/** A choice by keyboard takes the focus to the panel, so that the same keys scroll it. Escape comes back. */
let opener;
function followLink(event) {
  const chosen = event.target.closest("a[href^='#']");
  if (!chosen) return;
  opener = chosen;
  const isByKeyboard = event.detail === 0;
  if (isByKeyboard) setTimeout(() => byId("details").focus({ preventScroll: true }));
  if (chosen.hash === location.hash) setTimeout(revealDetails);
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const dark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = dark ? "light" : "dark";
}

byId("theme").addEventListener("click", switchTheme);
if (byId("fastest")) drawFastest();
if (byId("not-run")) drawNotRun();
if (report.rows.length) {
  byId("axis")?.append(...axes.map(option));
  byId("axis")?.addEventListener("change", applyFilter);
  byId("search").addEventListener("input", applyFilter);
  byId("only").addEventListener("change", applyFilter);
  byId("results").addEventListener("click", highlightChosen); // Turning a page draws new links.
  byId("details").addEventListener("keydown", (event) => event.key === "Escape" && opener?.focus());
  addEventListener("click", followLink);
  addEventListener("hashchange", showChosen);
  history.scrollRestoration = "manual"; // The browser would undo the scroll to a linked result.
  document.querySelector("main").hidden = false;
  if (byId("tradeoffs")) drawTradeoffs();
  applyFilter();
  await showChosen();
}
