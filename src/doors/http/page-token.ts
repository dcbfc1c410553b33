/** A place in a list of tasks, as the A2A door and the admin API hand it out. */
import type { Position } from "../../tasks/store.ts";

export const PAGE_TOKEN = /^\d{1,15}\.[\w-]{1,64}$/;

export function pageTokenOf(next: Position | undefined): string | undefined {
  return next && `${next.updatedAt}.${next.id}`;
}

/** For a token that matches `PAGE_TOKEN`. */
export function positionOf(token: string): Position {
  return { updatedAt: Number.parseInt(token, 10), id: token.slice(token.indexOf(".") + 1) };
}
