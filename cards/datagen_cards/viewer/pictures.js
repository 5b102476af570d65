// The boards that are pictures: the grid of Navigation and Sokoban, and the stacks of Blocks World.

const RULER = 20;

function gridBoard({ board: { rows, columns, walls, targets } }) {
  const upTo = (length) => Array.from({ length }, (_, index) => index);
  const squares = (cells) => cells.map(([row, column]) => `M${column} ${row}h1v1h-1z`).join("");
  const centre = ([row, column]) => ({ cx: column + 0.5, cy: row + 0.5 });
  const rules = [...upTo(rows).map((row) => `M0 ${row}H${columns}`), ...upTo(columns).map((at) => `M${at} 0V${rows}`)];
  const visited = svg("path.visited");
  const route = svg("polyline.route");
  const movers = svg("g");
  const tooltip = svg("title");
  const grid = svg(
    "svg.grid",
    { viewBox: `0 0 ${columns} ${rows}`, role: "img", "aria-label": "The board", onpointermove: nameCell },
    tooltip,
    svg("rect.floor", { width: columns, height: rows }),
    visited,
    svg("path.rules", { d: rules.join("") }),
    svg("path.wall", { d: squares(walls) }),
    targets.map((cell) => svg("circle.target", { ...centre(cell), r: 0.3 })),
    route,
    movers,
  );
  const [top, left] = [el("div.ruler.top"), el("div.ruler.left")];
  const frame = el("div.ruled", el("span.corner"), top, left, grid);

  function nameCell({ clientX, clientY }) {
    const { x, y, width } = grid.getBoundingClientRect();
    const cell = [clientY - y, clientX - x].map((pixels) => Math.floor((pixels * columns) / width));
    tooltip.textContent = `(${cell})`;
  }

  /** The coordinates keep their size, so small cells get one only now and then. */
  function resize(cell) {
    const every = [1, 2, 5, 10, 20].find((step) => step * cell >= 20) ?? 50;
    const numbers = (length) => upTo(length).map((at) => el("span", at % every === 0 && at));
    setSize(grid, columns * cell, rows * cell);
    frame.style.setProperty("--cell", `${cell}px`);
    setChildren(top, numbers(columns));
    setChildren(left, numbers(rows));
  }

  function box([row, column]) {
    const home = targets.some((target) => target[0] === row && target[1] === column);
    const square = { x: column + 0.14, y: row + 0.14, width: 0.72, height: 0.72, rx: 0.1 };
    return svg(`rect.box.${home ? "home" : ""}`, square);
  }

  const zoom = makeZoom("board", frame, {
    fit: (width, height) => Math.min((width - RULER) / columns, (height - RULER) / rows),
    least: 6,
    most: 56,
    resize,
    focus: () => movers.querySelector(".player"),
  });

  function show(trail, tried) {
    const places = (steps) => steps.filter((step) => step.pieces).map((step) => step.pieces[0]);
    const points = places(trail).map(([row, column]) => `${column + 0.5},${row + 0.5}`);
    const [player, ...boxes] = trail.at(-1).pieces ?? [];
    visited.setAttribute("d", squares(places(tried)));
    route.setAttribute("points", points.join(" "));
    setChildren(movers, boxes.map(box), player && svg("circle.player", { ...centre(player), r: 0.32 }));
    zoom.update();
  }
  return { element: zoom.element, buttons: zoom.buttons, show };
}

function stacksBoard({ board: { goal, supports }, start, steps, plan_steps }) {
  const wanted = new Map(Object.entries(supports));
  const states = [start, ...[...steps, ...plan_steps].map((step) => step.pieces)].filter(Boolean);
  const longestName = largest([...(start ?? []), ...(goal ?? [])].flat().map((name) => name.length));
  // A block is one unit high. A stack's place is as wide as the longest name needs.
  const place = Math.max(1.2, 0.4 * longestName + 0.45);
  // One size for the whole search, so that blocks stay where they are from step to step.
  const sizeOf = (some) => ({
    width:
      place *
      largest(
        some.map((stacks) => stacks.length),
        3,
      ),
    height:
      largest(
        some.flat().map((stack) => stack.length),
        1,
      ) + 0.3,
  });
  const [own, goals] = [sizeOf(states), sizeOf(goal ? [goal] : [])];
  const canvas = ({ width, height }) => svg("svg.stacks", { viewBox: `0 0 ${width} ${height}` });
  const [now, target] = [canvas(own), canvas(goals)];

  function draw(stacks, { width, height }, moved) {
    const blocks = stacks.map((stack, at) => {
      let good = true;
      return stack.map((name, level) => {
        const below = stack[level - 1] ?? "TABLE";
        good &&= (wanted.get(name) ?? below) === below;
        const [x, y] = [place * at + (width - place * stacks.length) / 2 + 0.1, height - level - 1.2];
        return svg(
          `g.block.${good ? "good" : ""}.${name === moved ? "moved" : ""}`,
          svg("rect", { x, y, width: place - 0.2, height: 0.93, rx: 0.14 }),
          svg("text", { x: x + place / 2 - 0.1, y: y + 0.69, "font-size": 0.62 }, name),
        );
      });
    });
    return [blocks, svg("rect.table", { y: height - 0.2, width, height: 0.12, rx: 0.06 })];
  }

  const pairs = [...wanted].map(([block, below]) => `${block} on ${below}`).join(", ");
  if (goal) setChildren(target, draw(goal, goals));
  const both = el("div.blocks", el("div.now", now), el("div.goal", goal ? target : el("p", pairs), el("h3", "Goal")));
  const zoom = makeZoom("board", both, {
    // The goal stands beside the state or under it, whichever leaves the blocks larger.
    fit: (width, height) =>
      Math.max(
        Math.min((width - 20) / (own.width + goals.width), (height - 24) / Math.max(own.height, goals.height)),
        Math.min(width / Math.max(own.width, goals.width), (height - 44) / (own.height + goals.height)),
      ),
    least: 18,
    most: 44,
    resize(unit) {
      setSize(now, own.width * unit, own.height * unit);
      setSize(target, goals.width * unit, goals.height * unit);
    },
    focus: () => now.querySelector(".moved"),
  });

  function show(trail) {
    const { pieces, action } = trail.at(-1);
    setChildren(now, draw(pieces ?? [], own, action?.split(":")[0]));
    zoom.update();
  }
  return { element: zoom.element, buttons: zoom.buttons, show };
}
