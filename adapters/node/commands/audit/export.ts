import * as z from "zod";
import { exportedLines } from "../../../../protocol/audit/export.ts";
import { type GatewayFlags, withGateway } from "../client/gateway.ts";
import { timeOf } from "../client/tasks.ts";
import { remark } from "../output.ts";

/** Events are passed on as they are, since their hashes cover every field. */
const pageSchema = z.object({
  events: z.array(z.record(z.string(), z.unknown())),
  nextCursor: z.string().optional(),
  seal: z.string().optional(),
});

export function exportLog({ since, ...flags }: GatewayFlags & { since?: string }): Promise<void> {
  return withGateway(flags, async (gateway) => {
    let page = await gateway.ask(`admin/audit${since ? `?since=${timeOf(since)}` : ""}`, pageSchema);
    let { seal } = page;
    for (;;) {
      const lines = exportedLines(page.events, seal);
      if (lines.length > 0) seal = undefined;
      if (!(await write(lines.join(""))) || !page.nextCursor) break;
      page = await gateway.ask(`admin/audit?cursor=${page.nextCursor}`, pageSchema);
    }
    if (seal) remark("There is no event to export.");
  });
}

/** Resolves once the reader has taken the text, or to false if it has gone. */
function write(text: string): Promise<boolean> {
  return new Promise((resolve) => process.stdout.write(text, (error) => resolve(!error)));
}
