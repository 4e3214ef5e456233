// Why a job failed, and how to run it again.

function copyable(name, text) {
  const code = html("code", {}, text);
  const copy = ({ target }) => {
    // The newer clipboard API is missing from a page that is served over plain HTTP, as CI artefacts often are.
    getSelection().selectAllChildren(code);
    fill(target, document.execCommand("copy") ? "Copied" : "Selected");
  };
  const button = html("button", { class: "control", click: copy, "aria-label": `Copy: ${name}` }, "Copy");
  return html("div", { class: "copyable" }, html("dt", {}, name), html("dd", {}, code, button));
}

function reproduction({ reproduce }) {
  const lines = Object.entries(reproduce).map(([name, text]) => copyable(name, text));
  return lines.length > 0 && part("Reproduce", "", html("dl", {}, lines));
}

/** The first log is the likeliest to explain the failure, so only that one is open. */
function logTail([name, tail], at) {
  const log = html("pre", { tabindex: 0 }, tail);
  const toEnd = () => (log.scrollTop = log.scrollHeight);
  return html("details", { open: at ? null : "", toggle: toEnd }, html("summary", {}, "End of ", name), log);
}

function failure(row, details) {
  if (!row.error) return null;
  const cause = html("p", {}, html("b", {}, `${row.error.code}: `), row.error.message);
  return [
    html("div", { class: `note ${row.grade}` }, cause, fix(row.error)),
    Object.entries(details.logs).map(logTail),
    reproduction(details),
  ];
}
