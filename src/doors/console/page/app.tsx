/** Shows the view that the address names, to whoever may see it. */
import type { ComponentChildren } from "preact";
import { type Address, address } from "./address.ts";
import { session } from "./gateway/session.ts";
import { Shell } from "./shell.tsx";
import { Notices } from "./ui/notices.tsx";
import { Alert, Empty, Heading } from "./ui/widgets.tsx";
import { AccessView } from "./views/access.tsx";
import { AgentView } from "./views/agent.tsx";
import { AgentsView } from "./views/agents.tsx";
import { ApprovalsView } from "./views/approvals.tsx";
import { AuditView } from "./views/audit.tsx";
import { DriftView } from "./views/drift.tsx";
import { EscalationsView } from "./views/escalations.tsx";
import { OverviewView } from "./views/overview.tsx";
import { SignIn } from "./views/sign-in.tsx";
import { TaskView } from "./views/task/task.tsx";
import { TasksView } from "./views/tasks.tsx";
import { TryView } from "./views/try.tsx";

export function App() {
  const now = session.value;
  if (now.state === "out")
    return (
      <main class="alone">
        <SignIn {...now} />
      </main>
    );
  if (now.state === "unknown")
    return <main class="alone">{now.problem && <Alert>{now.problem} Trying again…</Alert>}</main>;
  return (
    <>
      <Shell session={now}>{viewAt(now.isAdmin ? address.value : { ...address.value, section: "approvals" })}</Shell>
      <Notices />
    </>
  );
}

function viewAt({ section, name, query }: Address): ComponentChildren {
  switch (section) {
    case "overview":
      return <OverviewView span={query.span} />;
    case "agents":
      return name ? <AgentView key={name} name={name} /> : <AgentsView words={query.q?.trim() ?? ""} />;
    case "tasks":
      return name ? <TaskView key={name} id={name} /> : <TasksView query={query} />;
    case "try":
      return <TryView agent={query.agent} skill={query.skill} task={query.task} />;
    case "approvals":
      return <ApprovalsView key={query.pageToken} pageToken={query.pageToken} />;
    case "escalations":
      return <EscalationsView key={query.pageToken} pageToken={query.pageToken} />;
    case "drift":
      return <DriftView />;
    case "access":
      return <AccessView query={query} />;
    case "audit":
      return <AuditView query={query} />;
    default:
      return (
        <>
          <Heading title="Not found" />
          <Empty title="There is no such page">
            <a href="#/">Go to the overview.</a>
          </Empty>
        </>
      );
  }
}
