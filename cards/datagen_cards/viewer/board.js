// Each board is drawn once. It gives its element, and `show(pieces, trail, tried)` to put a state on it:
// `trail` is the states from the root to this one, and `tried` is every state so far.

function makeBoard(view) {
  if (view.board?.type === "grid") return gridBoard(view.board);
  if (view.board?.type === "stacks") return stacksBoard(view.board, view);
  return { element: el("pre.prompt", view.prompt || "There is no prompt."), show() {} };
}

function gridBoard({ rows, columns, walls, targets }) {
  const squares = (cells) => cells.map(([row, column]) => `M${column} ${row}h1v1h-1z`).join("");
  const centre = ([row, column]) => ({ cx: column + 0.5, cy: row + 0.5 });
  const rules = [
    ...Array.from({ length: rows }, (_, row) => `M0 ${row}H${columns}`),
    ...Array.from({ length: columns }, (_, column) => `M${column} 0V${rows}`),
  ];
  const visited = svg("path.visited");
  const route = svg("polyline.route");
  const movers = svg("g");
  const element = svg(
    "svg.grid",
    { viewBox: `0 0 ${columns} ${rows}`, role: "img", "aria-label": "The board" },
    svg("rect.floor", { width: columns, height: rows }),
    visited,
    svg("path.rules", { d: rules.join("") }),
    svg("path.wall", { d: squares(walls) }),
    targets.map((cell) => svg("circle.target", { ...centre(cell), r: 0.3 })),
    route,
    movers,
  );

  function box([row, column]) {
    const home = targets.some((target) => target[0] === row && target[1] === column);
    return svg(`rect.box.${home ? "home" : ""}`, {
      x: column + 0.14,
      y: row + 0.14,
      width: 0.72,
      height: 0.72,
      rx: 0.1,
    });
  }

  function show(pieces, trail, tried) {
    visited.setAttribute("d", squares(tried.map((state) => state[0])));
    route.setAttribute("points", trail.map(([[row, column]]) => `${column + 0.5},${row + 0.5}`).join(" "));
    const [player, ...boxes] = pieces ?? [];
    movers.replaceChildren(...boxes.map(box), player ? svg("circle.player", { ...centre(player), r: 0.32 }) : "");
  }
  return { element, show };
}

function stacksBoard({ goal, supports }, view) {
  const wanted = new Map(Object.entries(supports));
  const states = [goal, view.start, ...view.steps.map((step) => step.pieces)].filter(Boolean);
  // One scale for the whole search, so that blocks keep their size from step to step.
  const across = states.reduce((most, stacks) => Math.max(most, stacks.length), 5);
  const height = (stacks) => stacks.reduce((most, stack) => Math.max(most, stack.length), 1);
  const tallest = states.reduce((most, stacks) => Math.max(most, height(stacks)), 1);

  function draw(stacks, levels, moved) {
    const blocks = stacks.map((stack, place) => {
      let good = true;
      return stack.map((name, level) => {
        good &&= (wanted.get(name) ?? stack[level - 1] ?? "TABLE") === (stack[level - 1] ?? "TABLE");
        const [x, y] = [12 * place + 6 * (across - stacks.length) + 1, 10 * (levels - level - 1) + 1];
        return svg(
          `g.block.${good ? "good" : ""}.${name === moved ? "moved" : ""}`,
          svg("rect", { x, y, width: 10, height: 9.3, rx: 1.4 }),
          svg("text", { x: x + 5, y: y + 4.9, "font-size": Math.min(5.5, 14 / name.length) }, name),
        );
      });
    });
    const table = svg("rect.table", { y: 10 * levels + 1, width: 12 * across, height: 1.2, rx: 0.6 });
    return svg("svg.stacks", { viewBox: `0 0 ${12 * across} ${10 * levels + 3}` }, blocks, table);
  }

  const now = el("div.now");
  const pairs = [...wanted].map(([block, below]) => `${block} on ${below}`).join(", ");
  const target = el("div.goal", el("h3", "Goal"), goal ? draw(goal, height(goal)) : el("p", pairs));
  const show = (pieces, trail, tried, action) =>
    now.replaceChildren(draw(pieces ?? [], tallest, action?.split(":")[0]));
  return { element: el("div.blocks", now, target), show };
}
