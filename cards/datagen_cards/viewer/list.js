// The list of a tab's entries, under its filters. The whole list is one Tab stop, and the arrow keys move in it.

/** `open(index)` opens an entry, and `change(settings)` changes the filters. `command` is `datagen show DATASET`. */
function makeList(tab, command, open, change) {
  const filters = makeFilters(tab, change);
  const held = tab.entries.reduce((sum, entry) => sum + entry.rows.length, 0);
  const status = el("p.size", { role: "status" });
  const box = el("div.rows", { role: "listbox", tabindex: 0, "aria-label": "Rows" });
  const advice = el("div.advice");
  filters.search.onkeyup = ({ key }) => key === "Enter" && box.focus();

  function item({ index, match, value }, place) {
    const { view, rows } = tab.entries[index];
    const failure = rows.length === 1 && (rows[match].labels[FAILURE] ?? view.group);
    return el(
      "div.row",
      { id: `row-${index}`, role: "option", "aria-selected": `${index === place.index}`, onclick: () => open(index) },
      el("span.top", el("b", view.id), typeof value === "number" && el("span.value", count(value))),
      el("span.note", failure ? badge(inWords(failure), "bad") : marks(view), view.note),
    );
  }

  /** `found` is what `matchingEntries` gives for the place. */
  function show(place, found) {
    const isFiltered = place.search.trim() !== "" || place.labels.size > 0;
    const sentences = [
      isFiltered && `${plural(found.length, held > tab.entries.length ? "question" : "row")} found.`,
      sizeOf(tab, held),
      tab.checked,
    ];
    const items = found.map((entry) => item(entry, place));
    filters.show(place);
    status.textContent = sentences.filter(Boolean).join(" ");
    setChildren(box, items);
    setChildren(advice, found.length === 0 && noMatch(place, held < tab.rows, command));
    box.hidden = found.length === 0;
    const selected = box.querySelector("[aria-selected=true]");
    box.setAttribute("aria-activedescendant", selected?.id ?? "");
    if (selected) reveal(box, selected, 0, false);
  }
  return { tab, elements: [filters.element, status, advice, box], search: filters.search, show };
}

function sizeOf({ entries, rows }, held) {
  if (entries.length === held)
    return held < rows ? `A sample of ${count(held)} of the ${count(rows)} rows.` : `All ${plural(rows, "row")}.`;
  const questions = plural(entries.length, "question");
  if (held < rows) return `A sample of ${questions}, with ${count(held)} of the ${count(rows)} rounds.`;
  return `All ${questions}, with their ${count(rows)} kept and dropped rounds.`;
}

/** An entry at a glance: a sign for each round on a question, or how many runs passed. */
function marks({ rounds = [], passes = null, given_answers }) {
  if (passes !== null) return badge(`${passes}/${runsOf(given_answers)}`);
  function sign({ number, correct, reason, why }) {
    const title = `Round ${number}: ${reason ? `dropped, ${why}` : "kept"}`;
    const tone = reason ? "dropped" : verdictOf(correct);
    return el(`span.sign.${tone}`, { title }, { true: "✓", false: "✗" }[correct] ?? "·");
  }
  return rounds.length > 1 && el("span.signs", rounds.map(sign));
}

function noMatch({ search, labels }, isSample, command) {
  const wanted = search.trim();
  const position = /^(?:row )?(\d+)$/.exec(wanted)?.[1];
  const quoted = /^[\w.,:@+=/-]+$/.test(wanted) ? wanted : `'${wanted.replaceAll("'", `'"'"'`)}'`;
  const lookUp = [`${command} --id ${quoted}`, position && `${command} --row ${position}`];
  const advice = wanted
    ? [el("p", "This page is a sample. To open a row outside it, run:"), lookUp.map((line) => line && el("code", line))]
    : el("p", "This page is a sample. A larger --limit puts more rows on it.");
  return [el("b", "No match."), labels.size > 0 && el("p", "A filter is on."), isSample && advice];
}
