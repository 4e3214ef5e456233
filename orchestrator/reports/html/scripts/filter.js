// Which results the filter keeps. Every word must match.

// The page says some outcomes in more than one way.
const OUTCOME_WORDS = { regression: "regressed worse", improvement: "improved better", drift: "drifted" };
const wordsOf = (...texts) => texts.flat().filter(Boolean).join(" ").toLowerCase().split(/\s+/);
const indexed = new WeakMap();

function termsOf(row) {
  if (!indexed.has(row)) {
    const verdicts = Object.entries(row.verdicts ?? {});
    const named = [["device", row.device], ["job", row.name], ["runtime", row.runtime], ...verdicts];
    const outcome = [row.outcome, OUTCOME_WORDS[row.outcome], row.outcome?.replace("-", " ")];
    const grade = [report.grades[row.grade]?.word, row.concerns?.replaceAll(",", ""), row.status];
    indexed.set(row, {
      names: wordsOf(row.device, row.job, row.runtime),
      words: wordsOf(grade, outcome, verdicts.map(([, word]) => word), leaders.has(row.index) && "fastest"),
      pairs: wordsOf(row.job, named.map((pair) => pair.join("="))),
    });
  }
  return indexed.get(row);
}

/** `threads=1` is not `threads=16`, and `match` is not `mismatch`. Any part of a name will do. */
function hasWord({ names, words, pairs }, word) {
  if (word.endsWith("=")) return pairs.some((pair) => pair.startsWith(word));
  if (word.includes("=")) return pairs.includes(word);
  return names.some((name) => name.includes(word)) || words.some((one) => one.startsWith(word));
}

function filterOf(text, only) {
  const words = wordsOf(text.replace(/,(\s|$)/g, " ")).filter(Boolean); // The page lists verdicts with commas.
  return (row) =>
    (!only || only === row.grade || only === row.outcome) && words.every((word) => hasWord(termsOf(row), word));
}
