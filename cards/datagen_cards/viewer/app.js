// Draws the page for its place, which is the tab, the entry and the filters that the address names.
//
// A screen is made from a view, the place, and `remember(changes)`, which keeps its position in the address. It gives its
// `element`, and may give `keys` and a function `start` to call once the element is on the page.

const { page, plots } = JSON.parse(document.getElementById("data").textContent);
const SCREENS = { trace: traceScreen, research: researchScreen, question: questionScreen, record: recordScreen };
const OVERVIEW = "overview";
const NO_FILTERS = { search: "", sort: "", rising: false, labels: new Map() };
const [tabBar, aside, main, helpButton] = ["tabs", "list", "view", "help"].map((id) => document.getElementById(id));
const toggleHelp = makeHelp();
let place = null;
let list = null;
let found = [];
let screen = null;

function draw(keepsScreen = false) {
  const tabs = page.tabs.filter((item) => item.entries.length);
  const tab = place.tab && page.summary ? tabs.find((item) => item.name === place.tab) : tabs[0];
  place.tab = tab?.name ?? OVERVIEW;
  for (const button of tabBar.children) button.setAttribute("aria-pressed", button.value === place.tab);
  aside.hidden = !tab || !page.summary;
  if (!tab) return showScreen(overviewScreen(page.summary, plots));

  found = matchingEntries(tab, place);
  if (!tab.entries[place.index]) place.index = found[0]?.index ?? 0;
  if (list?.tab !== tab) {
    list = makeList(tab, page.command, openEntry, changeFilters);
    setChildren(aside, list.elements);
  }
  list.show(place, found);
  if (keepsScreen) return;
  const { view } = tab.entries[place.index];
  const match = found.find(({ index }) => index === place.index)?.match ?? 0;
  showScreen(SCREENS[view.kind](view, { ...place, match }, (changes) => savePlace(Object.assign(place, changes))));
}

function showScreen(next) {
  screen = next;
  setChildren(main, screen.element);
  main.scrollTop = 0;
  screen.start?.();
}

/** Go to another place. With `save = savePlace`, Back skips it. */
function go(changes, save = pushPlace) {
  place = { ...place, position: undefined, ...changes };
  draw();
  save(place);
}

const openEntry = (index) => go({ index });

/** Open the first entry that the new filters leave. If they leave none, what is open stays open. */
function changeFilters(changes) {
  const [first] = matchingEntries(list.tab, { ...place, ...changes });
  if (first) return go({ ...changes, index: first.index }, "search" in changes ? savePlace : pushPlace);
  savePlace(Object.assign(place, changes));
  draw(true);
}

function stepInList(by, event) {
  const next = found[found.findIndex(({ index }) => index === place.index) + by];
  if (next) go({ index: next.index }, event.repeat ? savePlace : pushPlace);
}

function currentKeys() {
  const listKeys = !aside.hidden && {
    ArrowUp: (event) => stepInList(-1, event),
    ArrowDown: (event) => stepInList(1, event),
    "/": () => list.search.focus(),
  };
  return { ...screen.keys, ...listKeys, "?": toggleHelp };
}

function followAddress() {
  dropPendingPlace();
  place = readPlace();
  draw();
}

function tabButton({ name, rows }) {
  const onclick = () => go({ ...NO_FILTERS, tab: name, index: undefined });
  return el("button", { value: name, onclick }, name, rows && el("span", count(rows)));
}

if (page.summary) setChildren(tabBar, [{ name: OVERVIEW }, ...page.tabs].map(tabButton));
helpButton.onclick = toggleHelp;
listenToKeys(currentKeys);
addEventListener("popstate", followAddress);
followAddress();
