import { expect, test } from "vitest";
import { order } from "./index.js";

test("an order is for at least one", () => {
  expect(order.safeParse({ count: 0 }).success).toBe(false);
});
