import { eq } from "drizzle-orm";
import { integer, QueryBuilder, sqliteTable } from "drizzle-orm/sqlite-core";
import express from "express";

const notes = sqliteTable("notes", { id: integer("id") });

export const app = express().get("/query/:id", (request, response) => {
  const wanted = eq(notes.id, Number(request.params.id));
  response.json(new QueryBuilder().select().from(notes).where(wanted).toSQL());
});
