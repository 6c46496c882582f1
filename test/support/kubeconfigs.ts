import { folderWith } from "./helpers.ts";

/** The path of a kubeconfig with this one cluster and user. It is removed after the test. */
export function kubeconfigWith(cluster, user = {}) {
  const config = {
    "current-context": "test",
    contexts: [{ name: "test", context: { cluster: "test", user: "test" } }],
    clusters: [{ name: "test", cluster }],
    users: [{ name: "test", user }],
  };
  return folderWith({ config })("config");
}

/** A kubeconfig's user whose exec plugin is this Node script. The script may call `issue(token)`. */
export function userWithPlugin(script) {
  const apiVersion = "client.authentication.k8s.io/v1";
  const issue = `const issue = (token) =>
    console.log(JSON.stringify({ apiVersion: "${apiVersion}", kind: "ExecCredential", status: { token } }));`;
  return { exec: { apiVersion, interactiveMode: "Never", command: process.execPath, args: ["-e", issue + script] } };
}

/** A user whose plugin prompts on stderr, with no line break, and issues the token once the file `loggedIn` exists. */
export function userWhoLogsIn(token, loggedIn) {
  return userWithPlugin(`
    process.stderr.write("Enter the code WXYZ: ");
    const waiting = setInterval(() => {
      if (!fs.existsSync(path.dirname(${JSON.stringify(loggedIn)}))) process.exit(1);
      if (!fs.existsSync(${JSON.stringify(loggedIn)})) return;
      clearInterval(waiting);
      issue("${token}");
    }, 10);`);
}

/** Node's arguments to run probe.ts, from the project's root. */
export function probing(...jobs) {
  return ["--import", "tsx", "test/support/probe.ts", ...jobs.map((job) => JSON.stringify(job))];
}
