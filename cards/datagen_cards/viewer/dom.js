// Every element is made here, and a string only ever becomes a text node. So no row can add markup to the page.

/** `el("button.small", {title: "Play", onclick}, "▶")`. The attributes may be left out, and so may false children. */
function el(name, ...rest) {
  const [tag, ...classes] = name.split(".");
  return fill(document.createElement(tag), classes, rest);
}

function svg(name, ...rest) {
  const [tag, ...classes] = name.split(".");
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, rest);
}

function fill(element, classes, rest) {
  element.classList.add(...classes.filter(Boolean));
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else if (value !== false) element.setAttribute(name, value);
  }
  setChildren(element, rest);
  return element;
}

function setChildren(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) if (child || child === 0) element.append(child);
}

const count = (number) => number.toLocaleString("en");
const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const inWords = (code) => code.replaceAll("_", " ");
const clamp = (low, value, high) => Math.min(high, Math.max(low, value));
/** Unlike `Math.max(...numbers)`, this takes a list of any length. */
const largest = (numbers, least = 0) => numbers.reduce((most, number) => Math.max(most, number), least);
const badge = (text, tone = "") => el(`span.badge.${tone}`, text);

function factList(facts) {
  const pairs = facts.map(([name, value]) => el("div", el("dt", name), el("dd", value)));
  return el("dl.facts", pairs);
}

function panel(name, title, aside, ...content) {
  return el(`section.panel.${name}`, el("div.caption", el("h3", title), aside), el("div.content", content));
}

function heading(view, ...badges) {
  const group = view.group && badge(inWords(view.group), "bad");
  return el("div.heading", el("h2", view.id), group, badges, factList(view.facts));
}

/** What a check found wrong with a row that is no trace. */
const flawBanner = ({ flaw }) => flaw && el("p.flaw", flaw.message);

/** Scroll `box` as little as it takes to show `element`, and leave the page itself where it is. */
function reveal(box, element, margin, sideways = true) {
  const outer = box.getBoundingClientRect();
  const inner = element.getBoundingClientRect();
  const overshoot = (low, high, start, end) => Math.min(low - start - margin, Math.max(0, high - end + margin));
  box.scrollTop += overshoot(inner.top, inner.bottom, outer.top, outer.bottom);
  if (sideways) box.scrollLeft += overshoot(inner.left, inner.right, outer.left, outer.right);
}
