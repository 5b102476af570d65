// A question: its graph, each clue beside its passage, and the answers that a model's runs gave.

const verdictOf = (correct) => (correct === null ? "" : correct ? "right" : "wrong");
const runsOf = (answers) => answers.reduce((sum, { runs }) => sum + runs, 0);

function questionScreen(view) {
  const answer = view.answer && el("p.gold", "Answer ", el("b", view.answer));
  const asked = el("div.asked", el("p", view.question), answer, view.evidence && el("blockquote", view.evidence));
  const runs = view.given_answers.length > 0 && passRatePanel(view);
  const clues = view.entities.length > 0 && cluePanels(view);
  return { element: el("div.question", heading(view), asked, runs, clues) };
}

function passRatePanel({ given_answers, passes }) {
  const total = runsOf(given_answers);
  const rows = given_answers.map(({ text, runs, correct }) => {
    const verdict = verdictOf(correct);
    const bar = el(`progress.${verdict}`, { value: runs, max: total });
    return el(
      "tr",
      el("td", text),
      el("td", el(`b.${verdict}`, verdict)),
      el("td", bar),
      el("td", plural(runs, "run")),
    );
  });
  const rate = passes !== null && `${passes} of ${plural(total, "run")} right`;
  return panel("runs", "Pass rate", el("b.rate", rate), el("table", rows));
}

/** The graph and the table of clues. A clue has the same number in both, and a click in one marks it in the other. */
function cluePanels({ entities, roots }) {
  const kindOf = (index) => (roots.includes(index) ? "root" : entities[index].clues.length ? "hidden" : "named");
  const entity = (index) => el(`span.entity.${kindOf(index)}`, entities[index].title);
  const pairs = [];

  /** Draw an entity's clues to its right, each with its own child's clues, and add a row to the table for each. */
  function branches(index) {
    const drawn = entities[index].clues.map((clue) => {
      const number = pairs.length + 1;
      const onclick = () => mark(number);
      const label = el("span.clue", el("span.number", number), clue.text.replace(/ \{\}$/, "").replace("{}", "…"));
      const node = el("div.link", { onclick }, label, clue.child !== null && entity(clue.child));
      pairs.push([node, clueRow(clue, number, entity(index), clue.child !== null && entity(clue.child), onclick)]);
      return el("li", node, clue.child !== null && branches(clue.child));
    });
    return drawn.length > 0 && el("ul", drawn);
  }

  function mark(number) {
    pairs.forEach((pair, at) => pair.forEach((item) => item.classList.toggle("chosen", at + 1 === number)));
    pairs[number - 1][1].scrollIntoView({ block: "nearest" });
  }

  const graphs = roots.map((root) => el("div.branch", el("div.link", entity(root)), branches(root)));
  const meanings = { root: "asked about", hidden: "described", named: "named" };
  const legend = Object.entries(meanings).map(([kind, meaning]) => el(`span.entity.${kind}`, meaning));
  const isCounted = entities.some(({ clues }) => clues.some((clue) => clue.remaining));
  const hint = !isCounted && "Run datagen show with --corpus to count the answers that remain without each clue.";
  const header = el("tr", el("th", "Clue"), el("th", "Passage"), isCounted && el("th", "Without it"));
  const rows = pairs.map(([, row]) => row);
  return [
    panel("graph", "Graph", el("span", legend), graphs),
    panel("clues", "Clues", hint, el("table", header, rows)),
  ];
}

function clueRow({ text, evidence, page, remaining }, number, subject, child, onclick) {
  const [before, after] = text.split("{}");
  return el(
    "tr",
    { onclick },
    el("td", el("span.number", number), subject, ` ${before}`, child, after),
    el("td", el("blockquote", evidence), el("cite", page)),
    remaining && el("td.remaining", whatRemains(remaining)),
  );
}

function whatRemains({ candidates, more_candidates, answers, more_answers }) {
  const amount = (number, isMore, noun) => (isMore ? `${number} or more ${noun}s` : plural(number, noun));
  // With one answer left, the rest of the question settles it, though this node alone would not be settled.
  const tone = answers <= 1 && !more_answers ? "spare" : "";
  return [
    el(`b.${tone}`, amount(answers, more_answers, "answer")),
    el("span", `from ${amount(candidates, more_candidates, "candidate")}`),
  ];
}
