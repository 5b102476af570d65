// The text of a trace in one format. Each line belongs to a position: that of its node, or `last` for the ending.

/** `flaw` is given only with the format that the row is written in, since its line number counts in that text. */
function makeLines(view, { lines, starts }, flaw, last, choose) {
  const planned = new Set(view.path.map((sid) => starts[sid]));
  const wrong = flaw?.line ?? Infinity;
  const lastStart = starts[view.steps.length - 1] ?? 0;
  let sid = 0;

  /** Lines are asked about in order, and are counted from 1. */
  function positionOf(text, number) {
    while (sid + 1 < view.steps.length && starts[sid + 1] <= number) sid++;
    const isEnding = number > lastStart && !text.trimStart().startsWith("BLOCKED");
    return isEnding || number >= wrong ? last : sid;
  }

  function wordsOf(text, number) {
    const withSids = (words) => words.split(/(sid=\d+)/).map((part, at) => (at % 2 ? el("b", part) : part));
    if (number !== wrong || !flaw.parts.length) return withSids(text);
    const [before, marked, after] = flaw.parts;
    return [withSids(before), el("mark", marked), withSids(after)];
  }

  const items = lines.map((text, index) => {
    const number = index + 1;
    const kind = number === wrong ? "faulty" : number > wrong ? "unread" : planned.has(number) ? "plan" : "";
    const position = positionOf(text, number);
    return { position, line: el(`li.${kind}`, { onclick: () => choose(position) }, wordsOf(text, number)) };
  });
  if (flaw?.line > lines.length) items.push({ position: last, line: el("li.faulty.missing", "The text ends here.") });
  const element = el(
    "ol.lines",
    items.map((item) => item.line),
  );

  function show(current) {
    for (const { position, line } of items) {
      line.classList.toggle("current", position === current && !line.classList.contains("unread"));
      line.classList.toggle("later", position > current);
    }
    const shown = [".current mark", ".current.faulty", ".current", "li:last-child"];
    const line = shown.map((selector) => element.querySelector(selector)).find(Boolean);
    if (line) reveal(element.parentElement, line, 64, false);
  }
  return { element, show };
}
