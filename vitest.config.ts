import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";

const source = fileURLToPath(new URL("src", import.meta.url));

/** These compare times with kube-controller-manager's or a prediction's. They mostly wait, and run after the busy tests. */
const TIMED = ["test/cluster/{nodes,rehearsal}.test.ts"];

const onRealCluster = {
  globalSetup: "test/support/install-control-plane.ts",
  // Each file has its own control plane.
  maxWorkers: 2,
  sequence: { groupOrder: 1 },
  maxConcurrency: 10,
  testTimeout: 180_000,
  hookTimeout: 120_000,
};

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
    tags: [
      {
        name: "long",
        description: "Soaks, large inputs, real waits and the runs of the docs, for `npm run test:long`.",
      },
    ],
    projects: [
      {
        extends: true,
        test: {
          name: "unit",
          include: ["{src,test}/**/*.test.ts"],
          exclude: ["test/cluster"],
          testTimeout: 60_000,
          // By default Vitest keeps a core free, which on two cores halves the speed.
          maxWorkers: "100%",
          // A worker loads and compiles the source once, and not again for each test file.
          isolate: false,
        },
      },
      {
        extends: true,
        test: { ...onRealCluster, name: "cluster", include: ["test/cluster/**/*.test.ts"], exclude: TIMED },
      },
      {
        extends: true,
        test: { ...onRealCluster, name: "cluster-timed", include: TIMED, sequence: { groupOrder: 2 } },
      },
    ],
  },
});
