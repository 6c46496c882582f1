/** What the other files of this folder work with. They are compiled, and never run. */
import { type Client, defineResource, type Manager, type ObjectOf, schemas, values } from "trimtab";
import * as z from "zod";

export declare const manager: Manager;
export declare const client: Client;

/** Compiles only if the value is assignable to `T`. */
export declare function accepts<T>(value: NoInfer<T>): void;

export const Website = defineResource({
  apiVersion: "example.com/v1",
  kind: "Website",
  plural: "websites",
  spec: z.object({
    image: z.string(),
    note: z.string().optional(),
    replicas: z.int().default(1),
    tier: z.enum(["web", "batch"]).default("web"),
    every: schemas.storedAs(z.string(), values.duration()).prefault("1h"),
    timeout: schemas.storedAs(z.string(), values.duration()).default(5000),
    trimmed: z
      .string()
      .transform((text) => text.trim())
      .default("a"),
    mixed: z
      .object({ size: schemas.storedAs(z.string(), values.duration()), name: z.string() })
      .default({ size: 1, name: "a" }),
    ports: z.array(z.object({ port: z.int(), protocol: z.string().default("TCP") })).default([]),
    tls: z.object({ issuer: z.string().default("ca") }).optional(),
    pools: z.record(z.string(), z.object({ weight: z.int().default(1) })).optional(),
    range: z.tuple([z.int(), z.int()]).optional(),
    extra: z.looseObject({ level: z.int().default(0) }).optional(),
    anything: z.unknown().optional(),
  }),
  status: z.object({ url: z.string().optional(), conditions: schemas.conditions.optional() }),
});
export type Website = ObjectOf<typeof Website>;

export const names = { apiVersion: "example.com/v1", kind: "Thing", plural: "things" };
