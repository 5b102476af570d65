// The search tree, with depth across and one row for each branch.

const CHARACTER = 6.7;
const WIDEST_LABELLED = 1500;
const ROW = 32;
const RADIUS = 12;

/** The children of each step, with the one that leads to the goal, or else the earliest, first. */
function childrenOf(steps, onPlan) {
  const children = steps.map(() => []);
  for (const { sid, parent } of steps) {
    if (parent !== null) children[parent][onPlan.has(sid) ? "unshift" : "push"](sid);
  }
  return children;
}

/** A branch takes the first row where it fits. Deeper branches are laid first, so no line crosses another. */
function layOut(steps, children) {
  const places = [];
  const taken = [];
  const waiting = steps
    .filter((step) => step.parent === null)
    .map((step) => step.sid)
    .reverse();
  while (waiting.length) {
    const branch = [waiting.pop()];
    while (children[branch.at(-1)].length) branch.push(children[branch.at(-1)][0]);
    const parent = places[steps[branch[0]].parent];
    const depth = parent ? parent.depth + 1 : 0;
    const columns = branch.map((_, index) => depth + index);
    const row = columns.reduce((low, column) => Math.max(low, (taken[column] ?? -1) + 1), parent ? parent.row + 1 : 0);
    branch.forEach((sid, index) => {
      places[sid] = { depth: depth + index, row };
      taken[depth + index] = row;
      waiting.push(...children[sid].slice(1).reverse());
    });
    if (parent) taken[parent.depth] = Math.max(taken[parent.depth], row);
  }
  return places;
}

/** The x of each depth. Actions are written on the edges if that leaves the tree narrow enough to see. */
function columnsOf(steps, cells) {
  const longest = [];
  cells.forEach(({ depth }, sid) => (longest[depth] = Math.max(longest[depth] ?? 0, steps[sid].action?.length ?? 0)));
  const gaps = longest.map((characters) => 34 + CHARACTER * characters);
  const labelled = largest(longest) < 3 || gaps.reduce((sum, gap) => sum + gap, 0) < WIDEST_LABELLED;
  const xs = [2 * RADIUS];
  for (const gap of gaps.slice(1)) xs.push(xs.at(-1) + (labelled ? gap : 38));
  return { xs, labelled };
}

function makeTree(view, choose) {
  const onPlan = new Set(view.path);
  const cells = layOut(view.steps, childrenOf(view.steps, onPlan));
  const { xs, labelled } = columnsOf(view.steps, cells);
  const places = cells.map(({ depth, row }) => ({ x: xs[depth], y: ROW * (row + 0.7) }));
  const width = xs.at(-1) + 2 * RADIUS;
  const height = largest(places.map(({ y }) => y)) + ROW * 0.7;

  const edges = view.steps.map(({ sid, parent }) => {
    const [to, from] = [places[sid], places[parent] ?? places[sid]];
    const bend = to.y === from.y ? "" : `V${to.y - 10}q0 10 10 10`;
    return svg(`path.edge.${onPlan.has(sid) ? "plan" : ""}`, { d: `M${from.x} ${from.y}${bend}H${to.x}` });
  });
  const nodes = view.steps.map((step) => {
    const kind = step.faulty ? "faulty" : onPlan.has(step.sid) ? "plan" : "";
    const mark = step.label && svg(`circle.mark.${step.label.replace(" ", "-")}`, { cx: 9, cy: -9, r: 4 });
    return svg(
      `g.node.${kind}`,
      { transform: `translate(${places[step.sid].x} ${places[step.sid].y})`, onclick: () => choose(step.sid) },
      svg("title", `${step.action ?? "start"}: ${step.state}`),
      svg("circle", { r: RADIUS }),
      svg("text", step.sid > 999 ? { textLength: 21, lengthAdjust: "spacingAndGlyphs" } : {}, step.sid),
      labelled && svg("text.action", { x: -RADIUS - 3, y: -8 }, step.action),
      mark,
    );
  });
  // Siblings share a stretch of line, where the earliest must be on top, and the way to the current node above all.
  const way = svg("path.edge.trail");
  const picture = svg("svg.search", { viewBox: `0 0 ${width} ${height}` }, edges.toReversed(), way, nodes);
  const zoom = makeZoom("tree", picture, {
    fit: (across, down) => Math.min(across / width, down / height),
    least: 0.92,
    most: 1.5,
    resize: (scale) => setSize(picture, width * scale, height * scale),
    focus: () => picture.querySelector(".current circle"),
  });
  const labels = view.steps.some((step) => step.label) ? ["closer", "no closer", "dead end"] : [];
  const keys = ["path to the goal", "current", ...labels].map((name) =>
    el(`span.key.${name.replaceAll(" ", "-")}`, name),
  );

  /** `trail` has the sids from the root to the current node. */
  function show(trail) {
    const [current, onTrail] = [trail.at(-1), new Set(trail)];
    way.setAttribute("d", trail.map((sid) => (onPlan.has(sid) ? "" : edges[sid].getAttribute("d"))).join(""));
    nodes.forEach((node, sid) => {
      edges[sid].classList.toggle("later", sid > current);
      node.classList.toggle("later", sid > current);
      node.classList.toggle("trail", onTrail.has(sid));
      node.classList.toggle("current", sid === current);
    });
    zoom.update();
  }
  return { element: zoom.element, buttons: zoom.buttons, legend: el("span.legend", keys), show };
}
