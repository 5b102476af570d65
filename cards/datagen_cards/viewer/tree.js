// The search tree, with depth across and one row for each branch.

const ROW = 32;
const RADIUS = 11;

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

function makeTree(view, choose) {
  const onPlan = new Set(view.path);
  const cells = layOut(view.steps, childrenOf(view.steps, onPlan));
  const longest = view.steps.reduce((most, { action }) => Math.max(most, action?.length ?? 0), 0);
  // Actions are written on the edges where that leaves the tree narrow enough to see.
  const labelled = longest < 3 || (longest < 13 && cells.every(({ depth }) => depth < 11));
  const column = 36 + (labelled ? 5 * longest : 0);
  const places = cells.map(({ depth, row }) => ({ x: column * depth + 2 * RADIUS, y: ROW * (row + 0.7) }));
  const width = places.reduce((most, { x }) => Math.max(most, x), 0) + 2 * RADIUS;
  const height = places.reduce((most, { y }) => Math.max(most, y), 0) + ROW * 0.7;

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
      svg("text", { "font-size": step.sid > 99 ? 8.5 : 10.5 }, step.sid),
      labelled && svg("text.action", { x: -column / 2, y: -7 }, step.action),
      mark,
    );
  });
  // Siblings share a stretch of line, where the earliest must be on top, and the way to the current node above all.
  const way = svg("path.edge.trail");
  const element = svg("svg.search", { viewBox: `0 0 ${width} ${height}` }, edges.toReversed(), way, nodes);

  /** Fill the box, but never so small that the numbers cannot be read: then it scrolls. */
  function fit(box) {
    const scale = Math.max(0.72, Math.min(1.6, (box.clientWidth - 20) / width, (box.clientHeight - 20) / height));
    element.setAttribute("width", width * scale);
    element.setAttribute("height", height * scale);
  }

  function show(current, trail) {
    const box = element.parentElement;
    const onTrail = new Set(trail);
    fit(box);
    way.setAttribute("d", trail.map((sid) => (onPlan.has(sid) ? "" : edges[sid].getAttribute("d"))).join(""));
    nodes.forEach((node, sid) => {
      edges[sid].classList.toggle("later", sid > current);
      node.classList.toggle("later", sid > current);
      node.classList.toggle("trail", onTrail.has(sid));
      node.classList.toggle("current", sid === current);
    });
    if (nodes[current]) reveal(box, nodes[current], 50);
  }
  return { element, show };
}
