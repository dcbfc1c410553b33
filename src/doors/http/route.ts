/** The extension point for an address. The app, the OpenAPI document and the Worker's choice of shard all come from these. */

import type { Context } from "hono";
import type * as z from "zod";
import type { WaybillError } from "../../../protocol/errors.ts";
import type { RequestContext } from "./request-context.ts";

/** Who may call a route. */
export type Access =
  /** Anyone. `Authorization` is ignored, so that a client with a bad token can learn how to get a good one. */
  | "open"
  /** Anyone, though a login that is sent must be good. The handler decides what a request without one gets. */
  | "optional"
  | "caller"
  /** An admin, or a caller with `register`. */
  | "registrant"
  | "admin";

/**
 * `Services` is what the handler needs beside what every request has.
 *
 * @example
 * const version: Route = { method: "GET", path: "/version", access: "caller", serve: () => json(PRODUCT) };
 */
export interface Route<Services = unknown> {
  /** `ALL` leaves the choice to a protocol that has its own rules. */
  method: "GET" | "POST" | "PUT" | "DELETE" | "ALL";
  /** In Hono's syntax. Unless it ends in `*`, it is served with a trailing slash too. */
  path: string;
  access: Access;
  serve: (request: RequestContext<Services>) => Promise<Response> | Response;
  /** Words a refusal. By default that is an RFC 9457 problem. */
  refuse?: (error: WaybillError, c: Context) => Response;
  /** Without it, the route is left out of the OpenAPI document. */
  doc?: Operation;
  /** The task that a request is about, if it must run where that task lives rather than where its caller's do. */
  task?: (params: Record<string, string>, url: URL) => string | undefined;
  /** Whether a success changes documents that every process of the gateway must take up before it is acknowledged. */
  changesSettings?: boolean;
}

/** Routes under one tag of the OpenAPI document. */
export interface RouteGroup<Services> {
  name: string;
  description: string;
  routes: Route<Services>[];
}

/** A schema stands for JSON of that shape. Text stands for the media type of a body that has no schema of ours. */
export type ApiBody = z.ZodType | string;

/** A route as the OpenAPI document describes it. */
export interface Operation {
  id: string;
  summary: string;
  description?: string;
  /** The path to show, where the route's own ends in `*`. */
  path?: string;
  /** Where another specification defines it. */
  spec?: string;
  /** Whether it needs no login, although its `access` looks at one. */
  isPublic?: boolean;
  query?: z.ZodObject;
  headers?: z.ZodObject;
  body?: ApiBody[];
  isBodyOptional?: boolean;
  /** By status: what it means, then its bodies. */
  replies: Record<number, [string, ...ApiBody[]]>;
}

/** Describes a route that gives one document to anyone. */
export function publicPage(id: string, summary: string, body: ApiBody = "application/json"): Operation {
  return { id, summary, isPublic: true, replies: { 200: [`${summary}.`, body] } };
}
