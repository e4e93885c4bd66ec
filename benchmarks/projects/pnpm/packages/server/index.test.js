import { expect, test } from "vitest";
import { server } from "./index.js";

test("an order comes back", async () => {
  const response = await server.inject({ method: "POST", url: "/orders", body: { count: 2 } });
  expect(response.json()).toEqual({ count: 2 });
});
