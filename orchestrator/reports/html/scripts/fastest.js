// The answer that leads the page: the fastest variant on each device, and by how much.

const ANSWERS_PER_PAGE = 6;
const leaders = new Set(report.answers.flatMap((answer) => answer.leaders));
const STAR = { class: "star", role: "img", title: "The fastest variant, or tied with it" };
const star = (row) => leaders.has(row.index) && html("span", STAR, "★");

function standings({ places, unit, more }) {
  const longest = Math.max(...places.map(({ value }) => Math.abs(value))) || 1;
  const line = ({ index, name, value }) => {
    const row = report.rows[index];
    const bar = html("span", { class: leaders.has(index) ? "length" : "length beaten" });
    bar.style.width = percent(Math.abs(value) / longest);
    const title = [name, report.grades[row.grade].word, row.concerns].filter(Boolean).join(" · ");
    const label = link(row, { title }, mark(row.grade), html("span", {}, wrapping(name), star(row)));
    return html("li", {}, label, html("span", {}, bar), html("span", {}, amount(value, unit)));
  };
  return [html("ol", { class: "standings" }, places.map(line)), more > 0 && html("p", {}, muted(`and ${more} more`))];
}

function answerTile(answer) {
  const [best] = answer.places;
  const tied = answer.leaders.length; // The standings name them.
  return html(
    "li",
    { class: "answer" },
    html("h3", {}, answer.device, " ", html("small", {}, answer.subject)),
    html(
      "p",
      { class: "winner" },
      html("b", {}, tied > 1 ? `A tie of ${tied}` : wrapping(answer.winner)),
      best && html("span", { class: "figure" }, best.value, " ", html("small", {}, answer.unit)),
    ),
    html("p", {}, answer.margin),
    answer.caveat && html("p", { class: "caveat" }, answer.caveat),
    standings(answer),
  );
}

function drawFastest() {
  const chooser = byId("fastest-device");
  const draw = () => {
    const answers = report.answers.filter(({ device }) => !chooser.value || device === chooser.value);
    paged(byId("answers"), answers, ANSWERS_PER_PAGE, (page) => html("ul", { class: "tiles" }, page.map(answerTile)));
  };
  chooser.append(...distinct(report.answers, "device").map(option));
  chooser.hidden = report.answers.length <= ANSWERS_PER_PAGE;
  chooser.addEventListener("change", draw);
  draw();
}
