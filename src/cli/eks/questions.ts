import { createInterface } from "node:readline";
import { InputError } from "../../api/errors.ts";

export async function isConfirmed(): Promise<boolean> {
  return /^y(es)?$/i.test(await ask("An update cannot be cancelled. Go on? [y/N] "));
}

export async function askForMfaCode(device: string): Promise<string> {
  if (!process.stdin.isTTY) {
    throw new InputError(
      `the AWS profile needs a code from the MFA device ${device}, and standard input is not a terminal to ask on. ` +
        "Run this on a terminal, or set the variables that `aws configure export-credentials --format env` prints in place of the profile",
    );
  }
  const code = (await ask(`MFA code for ${device}: `)).replaceAll(" ", "");
  if (!/^\d{6}$/.test(code)) throw new InputError(`expected the six digits that the MFA device ${device} shows`);
  return code;
}

/** Gives the next line of standard input, or an empty one at its end. */
async function ask(question: string): Promise<string> {
  process.stderr.write(question);
  const lines = createInterface({ input: process.stdin });
  const { value = "" } = await lines[Symbol.asyncIterator]().next();
  lines.close();
  // An open pipe would keep the process alive. A terminal does not, and may be needed for another question.
  if (!process.stdin.isTTY) process.stdin.destroy();
  return value.trim();
}
