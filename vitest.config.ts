import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";

const source = fileURLToPath(new URL("src", import.meta.url));

export default defineConfig({
  resolve: {
    alias: [
      { find: /^trimtab$/, replacement: `${source}/index.ts` },
      { find: /^trimtab\/([\w-]+)$/, replacement: `${source}/$1/index.ts` },
    ],
  },
  test: {
    // Import CommonJS exactly as Node does.
    deps: { interopDefault: false },
    setupFiles: "test/support/setup.ts",
    projects: [
      {
        extends: true,
        test: { name: "unit", include: ["{src,test}/**/*.test.ts"], exclude: ["test/cluster"], testTimeout: 60_000 },
      },
      {
        extends: true,
        test: {
          name: "cluster",
          include: ["test/cluster/**/*.test.ts"],
          globalSetup: "test/support/install-control-plane.ts",
          fileParallelism: false,
          maxConcurrency: 10,
          testTimeout: 180_000,
          hookTimeout: 120_000,
        },
      },
    ],
  },
});
