// Reads the columns of whole numbers that digits.rs writes.
"use strict";

const DIGIT_VALUES = new Uint8Array(128);
[..."ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"].forEach((digit, value) => {
  DIGIT_VALUES[digit.charCodeAt(0)] = value;
});

function unpack(text) {
  const width = DIGIT_VALUES[text.charCodeAt(0)];
  const numbers = new Float64Array((text.length - 1) / width);
  for (let index = 0, place = 1; index < numbers.length; index++) {
    for (let digit = 0; digit < width; digit++) {
      numbers[index] = numbers[index] * 64 + DIGIT_VALUES[text.charCodeAt(place++)];
    }
  }
  return numbers;
}
