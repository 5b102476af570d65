// The rounds of research on one question: the conversation on the left, and what it did to the state on the right.

function researchScreen(view, start, remember) {
  const body = el("div.round");
  const tabs = view.rounds.map((round, index) =>
    el(
      "button.tab",
      { onclick: () => go(index) },
      el("span.top", el("b", `Round ${round.number ?? ""}`), verdictBadge(round)),
      el("span.answer", round.answer ?? "no answer"),
      el("span.below", changeCount(round), round.reason && badge(round.reason, "warn")),
    ),
  );
  const changesOnly = el("label", el("input", { type: "checkbox" }), "changes only");
  let position = 0;

  function go(wanted) {
    position = Math.min(view.rounds.length - 1, Math.max(0, wanted));
    const round = view.rounds[position];
    const turns = round.state.length ? round.turns.slice(0, -1) : round.turns;
    tabs.forEach((tab, index) => tab.setAttribute("aria-pressed", index === position));
    body.replaceChildren(
      panel("talk", "Conversation", `${round.turns.length} messages`, factList(round.facts), turns.map(turnOf)),
      round.state.length
        ? panel("state", "What the round did to the state", changesOnly, round.state.map(sectionOf))
        : "",
    );
    remember(position);
  }

  const gold = view.answer && el("p.gold", "Gold answer ", el("b", view.answer));
  const element = el(
    "div.research",
    heading(view),
    view.question && el("div.asked", el("p", view.question), gold),
    view.rounds[0].number !== null && el("div.rounds", tabs),
    body,
  );
  const keys = { ArrowLeft: () => go(position - 1), ArrowRight: () => go(position + 1) };
  return { element, keys, start: () => go(start ?? 0) };
}

function verdictBadge({ correct }) {
  return correct !== null && badge(correct ? "right" : "wrong", correct ? "good" : "bad");
}

function changeCount({ state }) {
  const lines = (kind) => state.flatMap((section) => section.lines).filter(([change]) => change === kind).length;
  return (
    state.length > 0 && el("span", "state ", el("ins", `+${lines("added")}`), " ", el("del", `−${lines("removed")}`))
  );
}

function turnOf({ role, content, reasoning, calls = [] }) {
  const known = ["system", "user", "assistant", "tool"].includes(role) ? role : "";
  const folded = role === "system" || role === "tool" || (role === "user" && content.length > 700);
  const start = el("summary", el("span.role", role), el("span.peek", content.slice(0, 200)));
  if (folded) return el(`details.turn.${known}`, start, el("p", content));
  return el(
    `div.turn.${known}`,
    el("span.role", role),
    reasoning && el("p.reasoning", reasoning.trim()),
    content && el("p", content.trim()),
    calls.map(([name, values]) => el("p.call", el("b", name), " ", values)),
  );
}

function sectionOf({ heading, lines }) {
  return [el("h4", heading), lines.map(([change, line]) => el(`p.change.${change}`, line))];
}
