// Makes and finds elements. Strings only ever become text nodes, so names stay text.
"use strict";

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** The page's places of one kind, each with its data. */
function figures(kind) {
  return [...document.querySelectorAll(`body > .${kind}`)].map((place) => ({
    place,
    data: JSON.parse(place.querySelector("script").textContent),
  }));
}

function swatch(colour, shape = "") {
  const made = element("span", { className: `swatch ${shape}` });
  made.style.color = colour;
  return made;
}

const note = (...text) => element("p", { className: "note" }, ...text);

const tooltip = {
  box: document.body.appendChild(
    element("div", { className: "tooltip", role: "status", hidden: true }),
  ),

  /** Shows rows of cells beside a point of the window. */
  show(x, y, title, rows) {
    const row = (cells) => {
      const colSpan = cells.length === 1 ? 5 : 1;
      return element("tr", {}, ...cells.map((cell) => element("td", { colSpan }, cell)));
    };
    this.box.replaceChildren(element("b", {}, title), element("table", {}, ...rows.map(row)));
    this.box.hidden = false;
    const { offsetWidth: width, offsetHeight: height } = this.box;
    const fits = x + 16 + width < document.documentElement.clientWidth;
    this.box.style.left = `${Math.max(0, fits ? x + 16 : x - 16 - width)}px`;
    this.box.style.top = `${Math.max(0, Math.min(y + 16, innerHeight - height - 4))}px`;
  },

  hide() {
    this.box.hidden = true;
  },
};
