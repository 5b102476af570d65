// The rounds of research on one question: the conversation on the left, and what it did to the state on the right.

function researchScreen(view, place, remember) {
  const body = el("div.round");
  const tabs = view.rounds.map((round, index) => roundTab(round, () => go(index)));
  const strip = el("div.rounds", tabs);
  const changesOnly = el("label", el("input", { type: "checkbox" }), "changes only");
  let position = 0;

  function draw(wanted) {
    position = clamp(0, wanted, view.rounds.length - 1);
    const round = view.rounds[position];
    // The last message is the state, which has a panel of its own. It is folded here, for any text outside its sections.
    const turns = round.turns.map((turn, at) => turnOf(turn, round.state.length > 0 && at === round.turns.length - 1));
    tabs.forEach((tab, index) => tab.setAttribute("aria-pressed", index === position));
    setChildren(
      body,
      panel("talk", "Conversation", plural(round.turns.length, "message"), factList(round.facts), turns),
      round.state.length > 0 &&
        panel("state", "What the round did to the state", changesOnly, round.state.map(sectionOf)),
    );
    reveal(strip, tabs[position], 0);
  }

  function go(wanted) {
    draw(wanted);
    remember({ position });
  }

  const gold = view.answer && el("p.gold", "Gold answer ", el("b", view.answer));
  const clues = view.asked && el("details", el("summary", "How the clues lead to it"), cluePanels(view.asked));
  const [first] = view.rounds;
  const element = el(
    "div.research",
    heading(view),
    flawBanner(view),
    view.question && el("div.asked", el("p", view.question), gold, clues),
    (view.rounds.length > 1 || first.number !== null || first.why) && strip,
    body,
  );
  const keys = { ArrowLeft: () => go(position - 1), ArrowRight: () => go(position + 1) };
  return { element, keys, start: () => draw(place.position ?? place.match) };
}

/** Green and red say only whether the round is in the dataset. Whether its answer is right is said in words. */
function roundTab(round, onclick) {
  const verdict = verdictOf(round.correct);
  const fate = round.reason ? badge("dropped", "bad") : badge("kept", "good");
  return el(
    `button.tab.${round.reason ? "dropped" : "kept"}`,
    { onclick },
    el("span.top", el("b", `Round ${round.number ?? ""}`), fate),
    round.why && el("span.why", round.why),
    el("span.answer", round.answer ? [verdict && el(`b.${verdict}`, `${verdict}: `), round.answer] : "no answer"),
    el("span.below", changeCount(round)),
  );
}

function changeCount({ state }) {
  const lines = (kind) => state.flatMap((section) => section.lines).filter(([change]) => change === kind).length;
  return (
    state.length > 0 && el("span", "state ", el("ins", `+${lines("added")}`), " ", el("del", `−${lines("removed")}`))
  );
}

function turnOf({ role, content, reasoning, calls = [] }, isState) {
  const known = ["system", "user", "assistant", "tool"].includes(role) ? role : "";
  const isFolded = isState || role === "system" || role === "tool" || (role === "user" && content.length > 700);
  const start = el("summary", el("span.role", role), el("span.peek", content.slice(0, 200)));
  if (isFolded) return el(`details.turn.${known}`, start, reasoning && el("p.reasoning", reasoning), el("p", content));
  const isEmpty = !reasoning && !content.trim() && !calls.length;
  return el(
    `div.turn.${known}`,
    el("span.role", role),
    reasoning && el("p.reasoning", reasoning.trim()),
    content && el("p", content.trim()),
    isEmpty && el("p.reasoning", "This message is empty."),
    calls.map(([name, values]) => el("p.call", el("b", name), " ", values)),
  );
}

function sectionOf({ heading, lines }) {
  return [el("h4", heading), lines.map(([change, line]) => el(`p.change.${change}`, line))];
}
