import fc from "fast-check";

// The same cases on every run. SEED tries others.
fc.configureGlobal({ seed: Number(process.env.SEED ?? 20_300_101) });
