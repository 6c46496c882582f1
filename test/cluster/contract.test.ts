import { describe } from "vitest";
import { apiContract } from "../contract/api.ts";
import { controllersContract } from "../contract/controllers.ts";
import { restartContract } from "../contract/restart.ts";

const real = true;

describe("the API server", () => apiContract(real));
describe("the cluster's controllers", () => controllersContract(real));
describe("a restart of the API server", () => restartContract(real));
