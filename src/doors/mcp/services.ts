import type { JsonObject } from "../../../protocol/json.ts";
import type { Inquiry } from "../../agents/agent.ts";
import type { Board } from "../../board/board.ts";
import type { Asking } from "../../dispatch/handoff/inquiries.ts";
import type { Quotas } from "../../dispatch/limits/quotas.ts";
import type { Tasks } from "../../dispatch/tasks.ts";
import type { Cluster } from "../../io/cluster.ts";
import type { Documents } from "../../io/documents.ts";
import type { Vault } from "../../io/vault.ts";
import type { RequestContext, RequestServices } from "../http/request-context.ts";

export interface McpServices {
  tasks: Tasks;
  quotas: Quotas;
  board: Board;
  vault: Vault;
  gatewayId: string;
  /** Puts a request that is not work to an agent, such as reading a resource. */
  inquire(inquiry: Inquiry, asking: Asking): Promise<JsonObject>;
}

export type McpRequest = RequestContext<McpServices>;

/** What the door needs where a client's requests may each go to another node. */
export interface ClusterServices extends RequestServices {
  cluster: Cluster;
  documents: Documents;
  vault: Vault;
}
