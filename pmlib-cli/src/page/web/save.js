// Saves a chart as SVG or CSV.
"use strict";

/** What is saved leaves the page, so it takes the page's warnings along. */
const pageWarnings = () => [...document.querySelectorAll(".warning")].map((it) => it.textContent);

/** Puts `'` before whatever a spreadsheet would run as a formula, also after a `;` or a tab. */
function csvCell(value) {
  if (typeof value === "number") {
    return Number.isFinite(value) ? String(Number(value.toPrecision(12))) : "";
  }
  const inert = String(value ?? "").replace(/(^|[;\t\r\n])(?=[\s"]*[=+\-@])/g, "$1'");
  return /[",;\t\r\n]/.test(inert) ? `"${inert.replaceAll('"', '""')}"` : inert;
}

/** The first row has the headings. */
function asCsv(rows) {
  const warning = pageWarnings().join(" ");
  const extra = (index) => (warning ? [index === 0 ? "warning" : warning] : []);
  return rows.map((row, index) => `${[...row, ...extra(index)].map(csvCell).join()}\n`).join("");
}

/** `svg()` gives an element, and `table()` rows of cells. */
function saveButtons(title, svg, table) {
  const stem = (title.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? ["chart"]).join("-").slice(0, 80);
  const button = (format, type, content) => {
    const onclick = () => {
      const href = URL.createObjectURL(new Blob([content()], { type }));
      element("a", { href, download: `${stem}.${format.toLowerCase()}` }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
    };
    return element("button", { onclick, ariaLabel: `Save "${title}" as ${format}` }, format);
  };
  return element(
    "div",
    { className: "save" },
    "Save as",
    button("SVG", "image/svg+xml", () => new XMLSerializer().serializeToString(svg())),
    button("CSV", "text/csv", () => asCsv(table())),
  );
}

// Drawings are SVG already.
for (const { place, data } of figures("drawing")) {
  const svg = place.querySelector("svg");
  place.prepend(saveButtons(data.title, ...[svg, data.table].map((it) => () => it)));
}
