// A search, step by step. Position n shows node n; one more position after the last node shows the ending or the fault.

const PLAY_MS = 320;

function traceScreen(view, place, remember) {
  const { steps, flaw } = view;
  const formats = Object.keys(view.wordings);
  const board = makeBoard(view);
  const problem = [{ state: "", pieces: view.start }];
  const verdict = view.verdict && badge(view.verdict, flaw ? "bad" : view.is_solved ? "good" : "");
  const complaint = flaw && [flaw.line && el("b", `Line ${flaw.line}: `), flaw.message];
  if (!formats.length) {
    const texts = [view.prompt, view.plan && `PLAN ${view.plan.join(" ")}`].map(
      (text) => text && el("pre.prompt", text),
    );
    const stage = [panel("board", "Board", board.buttons, board.element), panel("problem", "Text", "", texts)];
    const element = el("div.trace", heading(view, verdict), flaw && el("p.flaw", complaint), el("div.stage", stage));
    return { element, start: () => board.show(problem, []) };
  }

  const last = steps.at(-1)?.faulty ? steps.length - 1 : steps.length;
  // A fault's line is that of the row's own format.
  let format = formats.includes(place.format) && !flaw ? place.format : formats[0];
  let position = place.position ?? last;
  let lines = null;
  let timer = null;

  const tree = makeTree(view, jump);
  const said = el("p.said");
  const counter = el("span.counter");
  const slider = el("input", { type: "range", max: last, "aria-label": "Step", oninput: () => jump(+slider.value) });
  const switches = formats.toSorted().map((name) => el("button", { onclick: () => chooseFormat(name) }, name));
  const text = panel("text", "Trace", el("div.joined.formats", switches));

  function pause() {
    clearInterval(timer);
    timer = null;
    player.textContent = "▶";
  }

  function playOrPause() {
    if (timer) return pause();
    if (position === last) go(0);
    player.textContent = "❚❚";
    timer = setInterval(() => (position < last && text.isConnected ? go(position + 1) : pause()), PLAY_MS);
  }

  function jump(wanted) {
    pause();
    go(wanted);
  }

  function chooseFormat(name) {
    remember({ format: name });
    showFormat(name);
  }

  function showFormat(name) {
    format = name;
    lines = makeLines(view, view.wordings[format], format === formats[0] ? flaw : null, last, jump);
    setChildren(text.lastChild, lines.element);
    switches.forEach((item) => item.setAttribute("aria-pressed", item.textContent === format));
    draw();
  }

  function go(wanted) {
    position = clamp(0, wanted, last);
    remember({ position });
    draw();
  }

  function draw() {
    position = Math.min(position, last);
    const trail = [];
    for (let step = steps[Math.min(position, steps.length - 1)]; step; step = steps[step.parent]) trail.push(step);
    trail.reverse();
    const showsPlan = position === last && view.plan_steps.length > 0;
    board.element.classList.toggle("wrong", showsPlan || Boolean(steps[position]?.faulty));
    board.show(showsPlan ? view.plan_steps : trail.length ? trail : problem, steps.slice(0, position + 1));
    tree.show(trail.map((step) => step.sid));
    lines.show(position);
    said.textContent = showsPlan ? describePlan(view) : describeStep(view, steps[position]);
    counter.textContent = position === steps.length ? "end" : `node ${position} of ${steps.length - 1}`;
    slider.value = position;
  }

  function showFault() {
    pause();
    position = last;
    remember({ position });
    showFormat(formats[0]);
  }

  const keys = {
    Home: () => jump(0),
    ArrowLeft: () => jump(position - 1),
    " ": playOrPause,
    ArrowRight: () => jump(position + 1),
    End: () => jump(last),
    f: () => chooseFormat(formats.find((name) => name !== format) ?? format),
  };
  // Each of these has its key, so none needs to be a Tab stop.
  const button = (title, sign, key) =>
    el("button", { title, "aria-label": title, tabindex: -1, onclick: keys[key] }, sign);
  const player = button("Play or pause", "▶", " ");
  const buttons = [button("First", "«", "Home"), button("Back", "‹", "ArrowLeft"), player];
  buttons.push(button("Forward", "›", "ArrowRight"), button("Last", "»", "End"));
  const element = el(
    "div.trace",
    heading(view, verdict),
    flaw && el("button.flaw", { onclick: showFault }, complaint),
    el(
      "div.stage",
      panel("board", "Board", board.buttons, board.element, said),
      panel("tree", "Search tree", [tree.legend, tree.buttons], tree.element),
    ),
    el("div.controls", el("div.joined", buttons), slider, counter),
    text,
  );
  return { element, keys, start: () => showFormat(format) };
}

/** `step` is undefined at the position after the last node. */
function describeStep(view, step) {
  if (!step) return view.path.length ? `The search reached the goal in ${plural(view.path.length - 1, "step")}.` : "";
  const origin = step.parent === null ? (step.action ?? "start") : `${step.action} from node ${step.parent}`;
  const label = step.label && `${step.label}${step.distance == null ? "" : `, ${step.distance} to go`}`;
  return [origin, step.faulty && "as the marked line has it", label].filter(Boolean).join(" · ");
}

function describePlan({ plan, plan_steps }) {
  const legal = plan_steps.length - 1;
  if (legal === plan.length) return "The plan ends here, which is not the goal.";
  return `The plan gets here, where its action ${legal + 1}, ${plan[legal]}, is not legal.`;
}
