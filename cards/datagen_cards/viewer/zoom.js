// A picture that fills its panel, but is never so small that its labels cannot be read. Then it scrolls.

const ZOOM_STEP = 1.4;

/**
 * `fit(width, height)` gives the scale at which the picture fills a box of that size. Until a button is pressed, the
 * scale stays between `least` and `most`. `resize(scale)` draws the picture, and `focus()` gives the part to keep in view.
 */
function makeZoom(name, picture, { fit, least, most, resize, focus }) {
  const box = el("div.zoomed", picture);
  let chosen = null;
  let scale = null;

  const fitting = () => fit(box.offsetWidth - 12, box.offsetHeight - 12);

  function update() {
    if (!box.isConnected) return;
    const wanted = chosen ?? clamp(least, fitting(), most);
    if (wanted !== scale) resize((scale = wanted));
    const part = focus();
    if (part) reveal(box, part, 40);
  }

  function button(title, sign, nextScale) {
    const label = `${title} (${name})`;
    function onclick() {
      chosen = clamp(Math.min(least, fitting()), nextScale(), 3 * most);
      update();
    }
    return el("button", { title: label, "aria-label": label, onclick }, sign);
  }

  const buttons = el(
    "span.joined.zoom",
    button("Zoom out", "−", () => scale / ZOOM_STEP),
    button("Show all", "fit", () => Math.min(most, fitting())),
    button("Zoom in", "+", () => scale * ZOOM_STEP),
  );
  new ResizeObserver(update).observe(box, { box: "border-box" });
  return { element: box, buttons, update };
}

function setSize(picture, width, height) {
  picture.setAttribute("width", width);
  picture.setAttribute("height", height);
}
