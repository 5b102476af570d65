// Screens with nothing to step through: a question, a plain record, and the overview.

function questionScreen(view) {
  const evidence = (passage) => passage && el("blockquote", passage);

  function entity(index, relation) {
    const { title, clues } = view.entities[index];
    const kind = view.roots.includes(index) ? "root" : clues.length ? "hidden" : "named";
    const clue = (item) =>
      el("li", item.child === null ? [el("span.clue", item.text), evidence(item.evidence)] : entity(item.child, item));
    return [
      relation && el("span.clue", `${relation.text} → `),
      el(`span.entity.${kind}`, title),
      evidence(relation?.evidence),
      clues.length > 0 && el("ul", clues.map(clue)),
    ];
  }

  const legend = el(
    "span",
    ["root", "hidden", "named"].map((kind) => el(`span.entity.${kind}`, kind)),
  );
  const answer = view.answer && el("p.gold", "Answer ", el("b", view.answer));
  const asked = el("div.asked", el("p", view.question), answer, evidence(view.evidence));
  const tree =
    view.entities.length > 0 && panel("entities", "Entity tree, with the evidence for each clue", legend, view.roots.map((root) => el("div", entity(root))));
  return { element: el("div.question", heading(view), asked, tree) };
}

function recordScreen(view) {
  return {
    element: el(
      "div.record",
      heading(view),
      view.texts.map(([name, text]) => panel("field", name, "", el("p", text))),
    ),
  };
}

function overviewScreen(summary, plots) {
  function table({ title, header, rows }) {
    const cells = (tag) => (row) =>
      el(
        "tr",
        row.map((cell) => el(tag, cell)),
      );
    return panel("figures", title, "", el("table", cells("th")(header), rows.map(cells("td"))));
  }
  const plot = ({ label, svg }) => el("img", { alt: label, src: `data:image/svg+xml,${encodeURIComponent(svg)}` });
  const element = el(
    "div.overview",
    el("p.about", summary.about),
    el("div.plots", plots.map(plot)),
    el("div.tables", summary.tables.map(table)),
    summary.commands.length > 0 &&
      panel("field", "Made by", summary.terms, el("pre.prompt", summary.commands.join("\n"))),
  );
  return { element };
}
