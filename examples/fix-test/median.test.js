const assert = require("node:assert/strict");
const { test } = require("node:test");
const { median } = require("./median.js");

test("the median is the middle value", () => {
  assert.equal(median([3, 1, 2]), 2);
  assert.equal(median([9, 100, 10]), 10);
});
