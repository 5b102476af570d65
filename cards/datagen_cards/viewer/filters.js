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
  const texts = [
    [row.id, view.id, view.note, view.question, view.answer, view.flaw?.message, round?.answer, round?.why],
    Object.values(row.labels).flatMap((value) => [value, inWords(value)]),
    [...view.facts, ...(view.texts ?? [])].map(([, value]) => value),
    view.given_answers?.map(({ text }) => text),
    view.entities?.map(({ title }) => title),
    // A plain conversation has no question or answer to be found by, so all its messages count.
    view.question ? [] : round?.turns.map(({ content }) => content),
  ];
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

/**
 * The controls above the list. They call `change(settings)` with what the reader changed. Each gives its `element`, and
 * `show(place)` to set it.
 */
function makeFilters(tab, change) {
  const { [FAILURE]: failures, ...others } = tab.filters;
  const search = searchBox(change);
  const menus = Object.entries(others).map(([name, counts]) => labelMenu(tab, name, counts, change));
  const chips = failures && failureChips(tab, failures, change);
  const sorter = Object.keys(tab.ranges).length > 0 && sortMenu(tab.ranges, change);
  const grid = menus.length > 0 && el("div.menus", menus.map(elementOf));
  return {
    element: el("div.filters", search.element, chips?.element, grid, sorter?.element),
    search: search.element,
    show: (place) => [search, chips, ...menus, sorter].filter(Boolean).forEach((control) => control.show(place)),
  };
}

const elementOf = (control) => control.element;

/** The change that sets the filter on one label or, with `value` null, removes it. */
function withLabel({ labels }, name, value) {
  const others = [...labels].filter(([other]) => other !== name);
  return { labels: new Map(value === null ? others : [...others, [name, value]]) };
}

/** How many rows have a value, and how many of those the page holds, if that is not all. */
function tally(tab, name, value, total) {
  const here = tab.entries.flatMap((entry) => entry.rows).filter((row) => hasLabel(row, name, value)).length;
  return here < total ? `${count(here)} of ${count(total)}` : count(total);
}

function searchBox(change) {
  const element = el("input", {
    type: "search",
    placeholder: "Search ids, questions, answers",
    "aria-label": "Search",
  });
  element.oninput = () => change({ search: element.value });
  // To set the same text again would move the cursor to its end.
  return { element, show: ({ search }) => element.value !== search && (element.value = search) };
}

/** These are radio buttons, which makes the whole group one Tab stop. */
function failureChips(tab, { "": sound = 0, ...kinds }, change) {
  function chip(title, value, total) {
    const input = el("input", { type: "radio", name: FAILURE });
    const number = el("span", value === null ? count(total) : tally(tab, FAILURE, value, total));
    function show(place) {
      input.checked = value === (place.labels.get(FAILURE) ?? null);
      input.onchange = () => change(withLabel(place, FAILURE, value));
    }
    return { element: el(`label.chip.${value ? "failed" : ""}`, input, title, number), show };
  }

  const byCount = Object.entries(kinds).sort(([, one], [, other]) => other - one);
  const chips = [
    chip("all", null, tab.rows),
    chip("all failed", ANY_FAILURE, tab.rows - sound),
    ...byCount.map(([kind, total]) => chip(inWords(kind), kind, total)),
    ...(sound ? [chip("not failed", "", sound)] : []),
  ];
  const element = el("div.chips", { role: "radiogroup", "aria-label": "Failures" }, chips.map(elementOf));
  return { element, show: (place) => chips.forEach((item) => item.show(place)) };
}

function labelMenu(tab, name, counts, change) {
  const values = Object.keys(counts).sort((one, other) => one.localeCompare(other, "en", { numeric: true }));
  const options = values.map((value) => el("option", `${value || "none"} (${tally(tab, name, value, counts[value])})`));
  const select = el("select", { name }, el("option", "any"), options);
  function show(place) {
    select.selectedIndex = values.indexOf(place.labels.get(name)) + 1;
    select.classList.toggle("active", select.selectedIndex > 0);
    select.onchange = () => change(withLabel(place, name, values[select.selectedIndex - 1] ?? null));
  }
  return { element: el("label", el("span", { title: name }, inWords(name)), select), show };
}

function sortMenu(ranges, change) {
  const options = Object.entries(ranges).map(([name, [least, most]]) =>
    el("option", { value: name }, `${inWords(name)} (${count(least)} to ${count(most)})`),
  );
  const select = el(
    "select",
    { name: "sort", "aria-label": "Sort by" },
    el("option", { value: "" }, "Sort by…"),
    options,
  );
  const order = el("button.order", { title: "Reverse the order" });
  select.onchange = () => change({ sort: select.value });
  function show({ sort, rising }) {
    select.value = sort;
    order.hidden = !sort;
    order.textContent = rising ? "least first" : "most first";
    order.onclick = () => change({ rising: !rising });
  }
  return { element: el("div.sorting", select, order), show };
}
