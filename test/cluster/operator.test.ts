import { operatorContract } from "../contract/operator/index.ts";

operatorContract(true);
