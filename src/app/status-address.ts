/** Where `trimtab run` serves its status, and `trimtab status` looks for it, unless they are told otherwise. */
export const DEFAULT_STATUS_ADDRESS = { host: "127.0.0.1", port: 10290 };
