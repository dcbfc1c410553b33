/** The frame around every view: the sections, the search, and whether the gateway still answers. */
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import type { ConsoleSession } from "../session.ts";
import { address, replace, withQuery } from "./address.ts";
import { forgetDrafts } from "./form/draft.tsx";
import { hasCredential } from "./gateway/api.ts";
import { BASE } from "./gateway/oauth.ts";
import type { Waiting } from "./gateway/replies.ts";
import { outdated, useResource } from "./gateway/resource.ts";
import { endSession } from "./gateway/session.ts";
import type { Parent } from "./ui/widgets.tsx";

/** A gateway that is frozen takes connections and says nothing, so only a time limit finds it out. */
const HEARTBEAT = { every: 2000, timeout: 4000 };

/** Each section, with its icon's path on a grid of 16. */
const SECTIONS = {
  Overview: "M2.5 13.5v-5M6.2 13.5v-11M9.8 13.5v-7M13.5 13.5v-9",
  Agents: "M2.5 2.5h4.5v4.5h-4.5zM9 2.5h4.5v4.5h-4.5zM2.5 9h4.5v4.5h-4.5zM9 9h4.5v4.5h-4.5z",
  Tasks: "M2.5 4h7M5 8h8.5M4 12h6",
  Try: "M4.5 2.8v10.4l8.5-5.2z",
  Approvals: "M3 8.5l3.3 3.3l6.7-7.6",
  Escalations: "M8 2.5l6 11h-12zM8 7v2.5M8 11.5v0",
  Drift: "M2.5 5.5h10.5M10.5 3l2.5 2.5l-2.5 2.5M13.5 10.5h-10.5M5.5 8l-2.5 2.5l2.5 2.5",
  Access: "M3.5 7h9v6.5h-9zM5.5 7v-2a2.5 2.5 0 0 1 5 0v2",
  Audit: "M3.5 2.5h9v11h-9zM6 6h4M6 9h4",
};

export function Shell({ session, children }: Parent & { session: ConsoleSession }) {
  const { isAdmin } = session;
  const { section, name } = address.value;
  const heartbeat = useResource<Partial<Waiting>>(isAdmin ? "admin/waiting" : "console/session", HEARTBEAT);
  const problem = heartbeat.error ?? [...outdated.value.values()][0];
  const main = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    if (!document.activeElement?.matches("header input")) main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [section, name]);
  useEffect(() => forgetDrafts, []);
  return (
    <div class={problem ? "shell outdated" : "shell"}>
      <header>
        <a class="brand" href="#/">
          <img src={`${BASE}console/icon.svg`} alt="" width="20" height="20" />
          Waybill
        </a>
        {isAdmin && <Search />}
        <Sections names={isAdmin ? Object.keys(SECTIONS) : ["Approvals"]} counts={heartbeat.data} />
        <div class="signed-in">
          <bdi class="muted">{session.displayName ?? session.name}</bdi>
          {hasCredential() && (
            <button type="button" class="quiet" onClick={endSession}>
              Sign out
            </button>
          )}
        </div>
      </header>
      <main ref={main} tabIndex={-1}>
        {children}
      </main>
      {problem && (
        <p class="banner" role="alert">
          {problem} What you see may be out of date.
        </p>
      )}
    </div>
  );
}

function Sections({ names, counts = {} }: { names: string[]; counts?: Record<string, number> }) {
  const current = names.length > 1 ? address.value.section : "approvals";
  // Try is found again as it was left, with its task.
  const lastTry = useRef("#/try");
  if (current === "try") lastTry.current = location.hash;
  const nav = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    nav.current?.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }, [current]);
  return (
    <nav ref={nav} aria-label="Sections">
      {Object.entries(SECTIONS).flatMap(([title, icon]) => {
        const section = title.toLowerCase();
        const count = counts[section];
        return (
          names.includes(title) && (
            <a
              key={title}
              href={section === "try" ? lastTry.current : `#/${section}`}
              aria-current={section === current ? "page" : undefined}
            >
              <svg viewBox="0 0 16 16" aria-hidden="true">
                <path d={icon} />
              </svg>
              {title} {count ? <span class="count">{count}</span> : null}
            </a>
          )
        );
      })}
    </nav>
  );
}

/** Its results are the list of agents, narrowed. The key `/` leads here. */
function Search() {
  const input = useRef<HTMLInputElement>(null);
  const { section, name, query } = address.value;
  const isShown = section === "agents" && !name;
  const find = (q: string) => {
    if (!isShown) history.pushState(null, "");
    replace(withQuery("#/agents", { q }));
  };
  useEffect(() => {
    const focus = (event: KeyboardEvent) => {
      if (event.key !== "/" || document.activeElement?.matches("input, textarea, select")) return;
      event.preventDefault();
      input.current?.select();
    };
    addEventListener("keydown", focus);
    return () => removeEventListener("keydown", focus);
  }, []);
  return (
    <search aria-label="Gateway">
      <input
        ref={input}
        type="search"
        aria-label="Search"
        placeholder="Find agents and skills"
        maxLength={200}
        value={isShown ? (query.q ?? "") : ""}
        onInput={(event) => find(event.currentTarget.value)}
        onKeyDown={(event) => event.key === "Enter" && document.querySelector<HTMLElement>("main a")?.focus()}
      />
    </search>
  );
}
