// The tabs, the list of rows, and the address, which is `#config/row/position` so that a place can be linked to.

const { page, plots } = JSON.parse(document.getElementById("data").textContent);
const SCREENS = { trace: traceScreen, research: researchScreen, question: questionScreen, record: recordScreen };
const OVERVIEW = "overview";
const [tabBar, list, main] = ["tabs", "list", "view"].map((id) => document.getElementById(id));
let listed = null;
let keys = {};

function open(name, index = 0, position = undefined) {
  const config = page.tabs.find((item) => item.name === name && item.views.length);
  for (const tab of tabBar.children) tab.setAttribute("aria-pressed", tab.value === (config?.name ?? OVERVIEW));
  list.hidden = !config || !page.summary;
  // Browsers limit how often the address may change, and dragging the slider would pass that limit.
  const remember = (...place) => {
    clearTimeout(open.pending);
    open.pending = setTimeout(() => history.replaceState(null, "", `#${place.join("/")}`), 200);
  };
  let screen;
  if (config) {
    const view = config.views[index] ?? config.views[(index = 0)];
    if (listed?.config !== config) listed = listRows(config);
    listed.mark(index);
    remember(name, index);
    screen = SCREENS[view.kind](view, position, (at) => remember(name, index, at));
  } else {
    remember(OVERVIEW);
    screen = overviewScreen(page.summary, plots);
  }
  main.replaceChildren(screen.element);
  main.scrollTop = 0;
  screen.start?.();
  keys = {
    ...screen.keys,
    ...(config && { ArrowUp: () => listed.step(index, -1), ArrowDown: () => listed.step(index, 1) }),
  };
}

function listRows(config) {
  const rows = config.views.map((view, index) =>
    el(
      "button.row",
      { onclick: () => open(config.name, index) },
      el("b", view.id),
      el("span", view.group && badge(view.group, "bad"), view.note),
    ),
  );
  const search = el("input", {
    type: "search",
    placeholder: "Filter these rows",
    "aria-label": "Filter",
    oninput: filter,
  });
  // A table without verdicts has them only for the rows that were replayed for this page.
  const totals = new Map(Object.entries(config.groups));
  const chips = [...new Set(config.views.map((view) => view.group).filter(Boolean))].map((name) =>
    el(
      "button.chip",
      { value: name, onclick: () => choose(name) },
      name,
      totals.has(name) && el("span", count(totals.get(name))),
    ),
  );
  const box = el("div.rows", rows);
  let group = null;

  function filter() {
    const words = search.value.toLowerCase();
    config.views.forEach((view, index) => {
      const text = [view.id, view.note, view.group, view.question].join(" ").toLowerCase();
      rows[index].hidden = !text.includes(words) || (group !== null && view.group !== group);
    });
  }

  function choose(name) {
    group = group === name ? null : name;
    chips.forEach((chip) => chip.setAttribute("aria-pressed", chip.value === group));
    filter();
    rows.find((row) => !row.hidden)?.click();
  }

  const whole = config.shown === config.rows;
  const size = whole
    ? `All ${count(config.rows)} rows`
    : `A sample of ${count(config.shown)} of the ${count(config.rows)} rows`;
  list.replaceChildren(el("p.size", size), search, el("div.chips", chips), box);
  return {
    config,
    mark(index) {
      rows.forEach((row, at) => row.setAttribute("aria-pressed", at === index));
      reveal(box, rows[index], 0, false);
    },
    step(index, by) {
      do index += by;
      while (rows[index]?.hidden);
      rows[index]?.click();
    },
  };
}

function openAddress() {
  const [name, index, position] = location.hash.slice(1).split("/");
  const number = (text) => (/^\d+$/.test(text) ? Number(text) : undefined);
  open(name && page.summary ? name : page.tabs[0]?.name, number(index), number(position));
}

if (page.summary) {
  const tab = (name, total) =>
    el("button", { value: name, onclick: () => open(name) }, name, total && el("span", count(total)));
  tabBar.append(tab(OVERVIEW), ...page.tabs.map((config) => tab(config.name, config.rows)));
}
addEventListener("keydown", (event) => {
  const taken = event.target.type === "search" || event.ctrlKey || event.metaKey || event.altKey;
  // The space bar also presses whichever button or fold has the focus.
  const presses = event.key === " " && event.target.matches?.(":is(button, summary, [type=checkbox]):focus-visible");
  if (taken || presses || !Object.hasOwn(keys, event.key)) return;
  event.preventDefault();
  keys[event.key]();
});
addEventListener("hashchange", openAddress);
openAddress();
