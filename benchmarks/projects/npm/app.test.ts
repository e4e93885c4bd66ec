import request from "supertest";
import { app } from "./app";

test("the id is a parameter of the query", async () => {
  const response = await request(app).get("/query/7");
  expect(response.body.params).toEqual([7]);
});
