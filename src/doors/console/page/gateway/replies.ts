/** The replies of the admin API, by the schemas that describe them there. */
import type * as z from "zod";
import type { credentialListReply } from "../../../account/credentials-api.ts";
import type { keyListReply, newKeyReply } from "../../../admin/api-keys.ts";
import type { approvalListReply } from "../../../admin/approvals.ts";
import type { auditReply, auditSearchReply } from "../../../admin/audit.ts";
import type { overviewReply, waitingReply } from "../../../admin/overview.ts";
import type { rolesReply } from "../../../admin/roles.ts";
import type { skillListReply, skillReply } from "../../../admin/skills.ts";
import type { usageReply } from "../../../admin/usage.ts";
import type { agentList, driftReply, escalationList } from "../../../openapi/schemas.ts";

export type AgentList = z.infer<typeof agentList>;
export type Agent = AgentList["agents"][number];
export type ApprovalList = z.infer<typeof approvalListReply>;
export type AuditExport = z.infer<typeof auditReply>;
export type AuditPage = z.infer<typeof auditSearchReply>;
export type ConnectionList = z.infer<typeof credentialListReply>;
export type DriftReport = z.infer<typeof driftReply>;
export type EscalationList = z.infer<typeof escalationList>;
export type KeyList = z.infer<typeof keyListReply>;
export type NewKey = z.infer<typeof newKeyReply>;
export type Overview = z.infer<typeof overviewReply>;
export type Roles = z.infer<typeof rolesReply>;
export type Skill = z.infer<typeof skillReply>;
export type SkillList = z.infer<typeof skillListReply>;
export type Usage = z.infer<typeof usageReply>;
export type Waiting = z.infer<typeof waitingReply>;
