// Screens with nothing to step through: a plain record, and the overview.

function recordScreen(view) {
  return {
    element: el(
      "div.record",
      heading(view),
      flawBanner(view),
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
