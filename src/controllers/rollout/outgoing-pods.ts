/** The pods of a Helm release that an upgrade or a rollback is replacing. */
import { type Client, Pod } from "../../index.ts";

const ReleasePod = Pod.select({ metadata: { annotations: true }, status: { phase: true } });

export interface Release {
  namespace: string;
  name: string;
  /** The annotation that the chart gives the pods of the revision that is coming in. */
  restartChecksum: string;
}

export async function hasOutgoingPods({ namespace, name, restartChecksum }: Release, client: Client): Promise<boolean> {
  const labels = { "app.kubernetes.io/name": "trimtab", "app.kubernetes.io/instance": name };
  const { items } = await client.list(ReleasePod.where({ namespace, labels }));
  return items.some(({ metadata, status }) => {
    // The pods of the chart's hooks have no checksum.
    const checksum = metadata.annotations?.["trimtab.dev/restart-checksum"];
    return status?.phase === "Running" && checksum !== undefined && checksum !== restartChecksum;
  });
}
