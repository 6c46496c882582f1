import { loadContract } from "../contract/load.ts";

loadContract(true);
