import { z } from "zod";

export const order = z.object({ count: z.number().int().positive() });
