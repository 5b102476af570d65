// A search, step by step. Position n shows node n; one more position after the last node shows the ending or the fault.

const PLAY_MS = 320;
let preferredFormat = null;

function traceScreen(view, start, remember) {
  const { steps, flaw } = view;
  const formats = Object.keys(view.wordings);
  const last = steps.at(-1)?.faulty ? steps.length - 1 : steps.length;
  let format = formats.includes(preferredFormat) && !flaw ? preferredFormat : formats[0];
  let position = Math.min(last, Math.max(0, start ?? last));
  let lines = [];
  let timer = null;

  const board = makeBoard(view);
  const tree = makeTree(view, stop(go));
  const said = el("span.said");
  const text = el("ol.lines");
  const counter = el("span.counter");
  const slider = el("input", {
    type: "range",
    max: last,
    "aria-label": "Step",
    oninput: stop(() => go(+slider.value)),
  });
  const button = (title, sign, onclick) => el("button", { title, "aria-label": title, onclick }, sign);
  const player = button("Play", "▶", play);
  const switches = formats.toSorted().map((name) => el("button", { onclick: () => reword(name) }, name));

  /** The same action, ending any playback first. */
  function stop(action) {
    return (...values) => {
      clearInterval(timer);
      timer = null;
      player.textContent = "▶";
      action(...values);
    };
  }

  function play() {
    if (timer) return stop(() => {})();
    if (position === last) go(0);
    player.textContent = "❚❚";
    timer = setInterval(() => (position < last && text.isConnected ? go(position + 1) : play()), PLAY_MS);
  }

  /** The position that each line belongs to. */
  function owners({ lines, starts }) {
    let sid = 0;
    const ending = flaw?.line && format === formats[0] && last === steps.length ? flaw.line : Infinity;
    return lines.map((line, index) => {
      while (sid + 1 < steps.length && starts[sid + 1] <= index + 1) sid++;
      const follows = index + 1 > (starts[steps.length - 1] ?? 0) && !line.trimStart().startsWith("BLOCKED");
      return follows || index + 1 >= ending ? last : sid;
    });
  }

  function reword(name) {
    format = preferredFormat = name;
    const wording = view.wordings[format];
    const planned = new Set(view.path.map((sid) => wording.starts[sid]));
    const wrong = format === formats[0] ? flaw?.line : null;
    lines = owners(wording).map((owner, index) => {
      const kind = index + 1 === wrong ? "faulty" : index + 1 > (wrong ?? Infinity) ? "unread" : "";
      const parts = wording.lines[index].split(/(sid=\d+)/).map((part, at) => (at % 2 ? el("b", part) : part));
      const line = el(`li.${kind}.${planned.has(index + 1) ? "plan" : ""}`, { onclick: stop(() => go(owner)) }, parts);
      return { owner, line };
    });
    text.replaceChildren(...lines.map(({ line }) => line));
    switches.forEach((item) => item.setAttribute("aria-pressed", item.textContent === format));
    go(position);
  }

  function describe(step) {
    if (position === steps.length)
      return view.path.length ? `goal reached; the path has ${view.path.length - 1} steps` : "";
    const label = step.label && `${step.label}${step.distance == null ? "" : `, ${step.distance} to go`}`;
    const origin = step.parent === null ? step.action : `${step.action} from node ${step.parent}`;
    return [step.faulty ? "as the line claims" : (origin ?? "start"), label].filter(Boolean).join(" · ");
  }

  function go(wanted) {
    position = Math.min(last, Math.max(0, wanted));
    const step = steps[Math.min(position, steps.length - 1)];
    const trail = [];
    for (let at = step; at; at = steps[at.parent]) trail.unshift(at);
    const states = (some) => some.map((item) => item.pieces).filter(Boolean);
    board.show(step?.pieces ?? view.start, states(trail), states(steps.slice(0, position + 1)), step?.action);
    tree.show(
      step?.sid,
      trail.map((item) => item.sid),
    );
    for (const { owner, line } of lines) {
      line.classList.toggle("current", owner === position && !line.classList.contains("unread"));
      line.classList.toggle("later", owner > position);
    }
    const current = text.querySelector(".current.faulty") ?? text.querySelector(".current") ?? text.lastChild;
    if (current) reveal(text.parentElement, current, 64, false);
    said.textContent = step ? describe(step) : "";
    counter.textContent = position === steps.length ? "end" : `node ${position} of ${steps.length - 1}`;
    slider.value = position;
    remember(position);
  }

  const place = flaw?.line ? `Line ${flaw.line}` : "Problem";
  const banner =
    flaw &&
    el(
      "button.flaw",
      { onclick: stop(() => (formats.length && reword(formats[0]), go(last))) },
      el("b", `${place}: `),
      flaw.message,
    );
  const top = [heading(view, view.verdict && badge(view.verdict, flaw ? "" : "good")), banner];
  if (!formats.length) {
    const problem = [
      panel("board", "Board", "", board.element),
      panel("tree", "Prompt", "", el("pre.prompt", view.prompt)),
    ];
    return { element: el("div.trace", top, el("div.stage", problem)), start: () => board.show(view.start, [], []) };
  }

  const moves = {
    Home: () => go(0),
    ArrowLeft: () => go(position - 1),
    ArrowRight: () => go(position + 1),
    End: () => go(last),
  };
  const keys = { ...Object.fromEntries(Object.entries(moves).map(([key, move]) => [key, stop(move)])), " ": play };
  const controls = el(
    "div.controls",
    el(
      "div.joined",
      button("First", "«", keys.Home),
      button("Back", "‹", keys.ArrowLeft),
      player,
      button("Forward", "›", keys.ArrowRight),
      button("Last", "»", keys.End),
    ),
    slider,
    counter,
  );
  const labels = steps.some((step) => step.label) ? ["closer", "no closer", "dead end"] : [];
  const legend = ["path to the goal", "current", ...labels].map((name) =>
    el(`span.key.${name.replaceAll(" ", "-")}`, name),
  );
  const element = el(
    "div.trace",
    top,
    el(
      "div.stage",
      panel("board", view.board ? "Board" : "Prompt", said, board.element),
      panel("tree", "Search tree", el("span", legend), tree.element),
    ),
    controls,
    panel("text", "Trace", el("div.joined.formats", switches), text),
  );
  return { element, keys, start: () => reword(format) };
}
