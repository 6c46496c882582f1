import { describe } from "vitest";
import { apiContract } from "../contract/api.ts";
import { controllersContract } from "../contract/controllers.ts";

const real = true;

describe("the API server", () => apiContract(real));
describe("the cluster's controllers", () => controllersContract(real));
