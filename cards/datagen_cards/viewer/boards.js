// A board shows one state of a puzzle. It gives its `element`, its zoom `buttons` if it has any, and
// `show(trail, tried)`: `trail` is the steps from the root to the state, and `tried` is every step so far.

const BOARDS = { grid: gridBoard, stacks: stacksBoard, numbers: numbersBoard, atoms: atomsBoard };

function makeBoard(view) {
  return (BOARDS[view.board?.type] ?? textBoard)(view);
}

/** A board that `draw(trail)` writes anew for each state. */
function writtenBoard(draw) {
  const element = el("div.written");
  return { element, show: (trail) => setChildren(element, draw(trail)) };
}

const part = (title, ...content) => el("div", el("h3", title), content);

function actionList(trail) {
  const items = trail.slice(1).map((step) => el("li", step.action));
  return el("ol.actions", items);
}

/** Countdown: the numbers that are left, and the sums that made them. */
function numbersBoard({ board: { target } }) {
  return writtenBoard((trail) => {
    const { pieces, action } = trail.at(-1);
    const numbers = pieces?.[0] ?? [];
    const made = numbers.indexOf(action?.split("=")[1]);
    const isSolved = numbers.length === 1 && numbers[0] === target;
    const tile = (number, at) => el(`span.tile.${isSolved ? "good" : at === made ? "made" : ""}`, number);
    return [
      part("Numbers left", el("p.tiles.left", numbers.map(tile))),
      part("Target", el("p.tiles", el("span.tile.wanted", target))),
      trail.length > 1 && part("Steps", actionList(trail)),
    ];
  });
}

/** STRIPS: what the action added and deleted, which goals hold, and the atoms of the state by predicate. */
function atomsBoard({ board: { goal, facts }, prompt }) {
  const problem = el("details", el("summary", "The actions and the facts"), el("pre.prompt", prompt));
  return writtenBoard((trail) => {
    const [now, before] = [trail.at(-1), trail.at(-2) ?? trail.at(-1)].map((step) => new Set(step.pieces?.[0]));
    const isTrue = (atom) => now.has(atom) || facts.includes(atom);
    const holds = (literal) => (literal.startsWith("!") ? !isTrue(literal.slice(1)) : isTrue(literal));
    const change = (atom) => (!now.has(atom) ? "deleted" : before.has(atom) ? "" : "new");
    const goals = goal.map((literal) => el(`span.atom.${holds(literal) ? "met" : "unmet"}`, literal));
    const byPredicate = Map.groupBy([...new Set([...now, ...before])].sort(), (atom) => atom.split("(")[0]);
    const chip = (atom) => el(`span.atom.${change(atom)}`, atom);
    const lineOf = (atoms) => el("p.atoms", atoms.map(chip));
    return [
      part(`Goal: ${goal.filter(holds).length} of ${goal.length} met`, el("p.atoms", goals)),
      part("State", [...byPredicate.values()].map(lineOf)),
      problem,
    ];
  });
}

/** A user's own puzzle: the text of the state, with the words that the action changed. */
function textBoard({ prompt }) {
  const wordsOf = (step) => step.state.split(/([\s,;(){}[\]]+)/);
  return writtenBoard((trail) => {
    const [now, before] = [trail.at(-1), trail.at(-2) ?? trail.at(-1)].map(wordsOf);
    const isNew = (word, at) => (now.length === before.length ? word !== before[at] : !before.includes(word));
    const state = now.map((word, at) => (isNew(word, at) ? el("mark", word) : word));
    return [
      trail.at(-1).state && part("State", el("p.state-text", state)),
      part("Problem", el("pre.prompt", prompt.trim() || "There is no prompt.")),
      trail.length > 1 && part("Steps", actionList(trail)),
    ];
  });
}
