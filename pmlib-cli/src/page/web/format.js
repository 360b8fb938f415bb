// Numbers for people.
"use strict";

const PREFIXES = ["p", "n", "µ", "m", "", "k", "M", "G", "T", "P", "E"];

/** Up to `digits` significant digits, with no zeros at the end. */
function significant(value, digits = 4) {
  const rounded = Number(value.toPrecision(digits));
  const plain = rounded === 0 || (Math.abs(rounded) >= 1e-3 && Math.abs(rounded) < 1e7);
  return plain ? String(rounded) : rounded.toExponential().replace("+", "");
}

/** The power of a thousand that suits `size`. Up to 10,000 needs no prefix. */
function scaleOf(size) {
  size = Math.abs(size);
  const plain = !(size > 0) || (size >= 1 && size < 1e4);
  const thousands = plain ? 0 : Math.max(-4, Math.min(6, Math.floor(Math.log10(size) / 3)));
  return { factor: 1000 ** thousands, prefix: PREFIXES[thousands + 4] };
}

/** `4.229 kW`, or a dash for what isn't known. */
function quantity(value, unit, scale = scaleOf(value)) {
  if (!Number.isFinite(value)) return "–";
  return `${significant(value / scale.factor)} ${scale.prefix}${unit}`;
}
