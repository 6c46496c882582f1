import { type ObjectOf, Service } from "../../index.ts";

export const LinkedService = Service.select({
  spec: { clusterIP: true, ports: { name: true, port: true, protocol: true } },
});
export type LinkedService = ObjectOf<typeof LinkedService>;

const toEnvName = (name: string): string => name.toUpperCase().replaceAll("-", "_");

/** The variables by which a pod finds a Service without DNS. */
export function* variablesOf({ metadata, spec }: LinkedService): Generator<[name: string, value: string]> {
  const { clusterIP: ip, ports = [] } = spec ?? {};
  if (!ip || ip === "None") return;
  const service = toEnvName(metadata.name);
  yield [`${service}_SERVICE_HOST`, ip];
  for (const [index, { name, port, protocol = "TCP" }] of ports.entries()) {
    const scheme = protocol.toLowerCase();
    const url = `${scheme}://${ip.includes(":") ? `[${ip}]` : ip}:${port}`;
    const link = `${service}_PORT_${port}_${protocol}`;
    if (index === 0) yield [`${service}_SERVICE_PORT`, String(port)];
    if (index === 0) yield [`${service}_PORT`, url];
    if (name) yield [`${service}_SERVICE_PORT_${toEnvName(name)}`, String(port)];
    yield [link, url];
    yield [`${link}_PROTO`, scheme];
    yield [`${link}_PORT`, String(port)];
    yield [`${link}_ADDR`, ip];
  }
}
