// The keys, and the dialog that lists them.

const KEY_HELP = [
  ["↑ ↓", "The row before or after"],
  ["← →", "One step of a search, or one round"],
  ["Home, End", "The first or the last step"],
  ["Space", "Play or pause"],
  ["f", "Switch between the explicit and the implicit format"],
  ["/", "Search. Enter goes on to the list"],
  ["?", "Show these keys"],
];

function makeHelp() {
  const rows = KEY_HELP.map(([keys, meaning]) => el("tr", el("td", el("kbd", keys)), el("td", meaning)));
  const dialog = el("dialog", { "aria-label": "Keys", onclick: () => dialog.close() });
  setChildren(dialog, el("h3", "Keys"), el("table", rows), el("button.close", "Close"));
  document.body.append(dialog);
  return () => (dialog.open ? dialog.close() : dialog.showModal());
}

/** Whether the control that has the focus needs this key for itself. */
function controlTakes({ target, key }) {
  if (target.closest?.("dialog")) return key !== "?";
  if (target.type === "search") return key !== "ArrowDown" && key !== "ArrowUp";
  if (target.matches?.("select, [type=radio]")) return key !== "?" && key !== "/";
  return key === " " && target.matches?.("button, summary, [type=checkbox]");
}

/** `keys()` gives the function that each key calls now. */
function listenToKeys(keys) {
  let usesPointer = false;
  addEventListener("pointerdown", () => (usesPointer = true));
  addEventListener("keydown", (event) => {
    usesPointer = false;
    if (event.ctrlKey || event.metaKey || event.altKey || controlTakes(event) || !Object.hasOwn(keys(), event.key))
      return;
    event.preventDefault();
    keys()[event.key](event);
  });
  // A control that was clicked gives the focus up. Otherwise Space would press it again, and not play.
  const release = (selector) => () =>
    usesPointer && document.activeElement.matches(selector) && document.activeElement.blur();
  addEventListener("click", release(":is(button, summary, [type=radio], [type=checkbox]):not(dialog *)"));
  addEventListener("change", release("select"));
}
