// Which entries of a tab the place asks for, and the controls with which to ask.

const FAILURE = "failure";
const ANY_FAILURE = "*";

/** Text as the search compares it, without letter case or accents. */
const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

function hasLabel(row, name, wanted) {
  const value = Object.hasOwn(row.labels, name) ? row.labels[name] : "";
  return name === FAILURE && wanted === ANY_FAILURE ? value !== "" : value === wanted;
}

/** What the search looks through for one row of an entry. In research, the rows are the view's rounds. */
function textOf({ view }, row, at) {
  const round = view.rounds?.[at];
  const texts = [view.id, view.note, view.question, view.answer, view.flaw?.message, round?.answer, round?.why];
  texts.push(
    row.id,
    inWords(row.labels[FAILURE] ?? ""),
    Object.values(row.labels),
    view.facts.map(([, value]) => value),
  );
  texts.push(
    view.given_answers?.map(({ text }) => text),
    view.entities?.map(({ title }) => title),
  );
  return folded(texts.flat().join(" "));
}

/**
 * The entries that have a row with all the chosen labels and all the words of the search, in the chosen order.
 * Each comes as its `index`, the place of that row as `match`, and the row's `value` of the number to sort by.
 */
function matchingEntries(tab, { search, labels, sort, rising }) {
  const words = folded(search).split(/\s+/).filter(Boolean);
  const fits = (entry, row, at) =>
    [...labels].every(([name, wanted]) => hasLabel(row, name, wanted)) &&
    words.every((word) => (row.text ??= textOf(entry, row, at)).includes(word));
  // A row that lacks the number comes last in either order.
  const rank = ({ value }) => (typeof value === "number" ? (rising ? value : -value) : Number.MAX_VALUE);
  const inOrder = (found) => found.toSorted((one, other) => rank(one) - rank(other));
  const bestRowOf = (entry, index) => {
    const rows = entry.rows.map((row, at) => fits(entry, row, at) && { index, match: at, value: row.numbers[sort] });
    return inOrder(rows.filter(Boolean)).slice(0, 1);
  };
  return inOrder(tab.entries.flatMap(bestRowOf));
}

/** `change(settings)` is called with what the reader changed, and `show(place)` sets the controls. */
function makeFilters(tab, change) {
  const rows = tab.entries.flatMap((entry) => entry.rows);
  const { [FAILURE]: failures, ...others } = tab.filters;
  let labels = new Map();

  function choose(name, value) {
    const chosen = new Map(labels);
    if (value === null) chosen.delete(name);
    else chosen.set(name, value);
    change({ labels: chosen });
  }

  /** How many rows have a value, and how many of those the page holds, if that is not all. */
  function tally(name, value, total) {
    const here = rows.filter((row) => hasLabel(row, name, value)).length;
    return here < total ? `${count(here)} of ${count(total)}` : count(total);
  }

  // Radio buttons make the whole group one Tab stop.
  function chip([value, total], title = inWords(value)) {
    const input = el("input", { type: "radio", name: FAILURE, onchange: () => choose(FAILURE, value) });
    const tone = value === null || value === "" ? "" : "failed";
    const number = el("span", value === null ? count(total) : tally(FAILURE, value, total));
    return { value, input, element: el(`label.chip.${tone}`, input, title, number) };
  }

  function makeChips({ "": sound = 0, ...kinds }) {
    const byCount = Object.entries(kinds).sort(([, one], [, other]) => other - one);
    const groups = [chip([null, tab.rows], "all"), chip([ANY_FAILURE, tab.rows - sound], "all failed")];
    return [...groups, ...byCount.map((kind) => chip(kind)), ...(sound ? [chip(["", sound], "not failed")] : [])];
  }

  function menu([name, counts]) {
    const values = Object.keys(counts).sort((one, other) => one.localeCompare(other, "en", { numeric: true }));
    const options = values.map((value) => el("option", `${value || "none"} (${tally(name, value, counts[value])})`));
    const onchange = () => choose(name, values[select.selectedIndex - 1] ?? null);
    const select = el("select", { name, onchange }, el("option", "any"), options);
    return { name, values, select, element: el("label", el("span", { title: name }, inWords(name)), select) };
  }

  const chips = failures ? makeChips(failures) : [];
  const menus = Object.entries(others).map(menu);
  const numbers = Object.entries(tab.ranges).map(([name, [least, most]]) =>
    el("option", { value: name }, `${inWords(name)} (${count(least)} to ${count(most)})`),
  );
  const onsort = () => change({ sort: sorter.value });
  const sorter = el(
    "select",
    { name: "sort", "aria-label": "Sort by", onchange: onsort },
    el("option", { value: "" }, "Sort by…"),
    numbers,
  );
  const order = el("button.order", { title: "Reverse the order" });
  const oninput = () => change({ search: search.value });
  const search = el("input", {
    type: "search",
    placeholder: "Search ids, questions, answers",
    "aria-label": "Search",
    oninput,
  });
  const element = el(
    "div.filters",
    search,
    chips.length > 0 &&
      el(
        "div.chips",
        { role: "radiogroup", "aria-label": "Failures" },
        chips.map((item) => item.element),
      ),
    menus.length > 0 &&
      el(
        "div.menus",
        menus.map((item) => item.element),
      ),
    numbers.length > 0 && el("div.sorting", sorter, order),
  );

  function show(place) {
    labels = place.labels;
    if (search.value !== place.search) search.value = place.search;
    for (const { value, input } of chips) input.checked = value === (labels.get(FAILURE) ?? null);
    for (const { name, values, select } of menus) {
      select.selectedIndex = values.indexOf(labels.get(name)) + 1;
      select.classList.toggle("active", select.selectedIndex > 0);
    }
    sorter.value = place.sort;
    order.hidden = !place.sort;
    order.textContent = place.rising ? "least first" : "most first";
    order.onclick = () => change({ rising: !place.rising });
  }
  return { element, search, show };
}
