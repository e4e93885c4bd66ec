const assert = require("node:assert");
const { total } = require("../total.js");

it("adds the prices", () => assert.equal(total([2, 3]), 5));
