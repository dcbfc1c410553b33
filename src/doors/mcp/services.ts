import type { JsonObject } from "../../../protocol/json.ts";
import type { Inquiry } from "../../agents/agent.ts";
import type { ToolSearch } from "../../agents/search/tool-search.ts";
import type { Board } from "../../board/board.ts";
import type { InquiryOptions } from "../../dispatch/handoff/inquiries.ts";
import type { Quotas } from "../../dispatch/limits/quotas.ts";
import type { Approvals } from "../../dispatch/policies/approvals.ts";
import type { Tasks } from "../../dispatch/tasks.ts";
import type { Cluster } from "../../io/cluster.ts";
import type { Documents } from "../../io/documents.ts";
import type { Vault } from "../../io/vault.ts";
import type { RequestContext, RequestServices } from "../http/request-context.ts";

export interface McpServices {
  tasks: Tasks;
  quotas: Quotas;
  approvals: Approvals;
  board: Board;
  toolSearch: ToolSearch;
  vault: Vault;
  documents: Documents;
  gatewayId: string;
  /** Sends an agent a request that creates no task, such as reading a resource. */
  inquire(inquiry: Inquiry, options: InquiryOptions): Promise<JsonObject>;
}

export type McpRequest = RequestContext<McpServices>;

/** The services that the door needs in a cluster, where each of a client's requests may reach a different node. */
export interface ClusterServices extends RequestServices {
  cluster: Cluster;
  documents: Documents;
  vault: Vault;
}
