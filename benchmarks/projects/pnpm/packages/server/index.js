import { order } from "@shop/orders";
import fastify from "fastify";

export const server = fastify().post("/orders", async (request) => order.parse(request.body));
