import { WaybillError } from "../../protocol/errors.ts";
import { isOurUrl, METADATA_PATH, publicScopes } from "../auth/callers/resource.ts";
import { placeOf, type RequestContext } from "./http/request-context.ts";
import { json } from "./http/respond.ts";

/** RFC 9728 metadata, for the gateway or one of its doors. It doesn't tell whether an agent exists. */
export function serveResourceMetadata(request: RequestContext): Response {
  const { oauth } = request.core.settings().config;
  if (!oauth) throw new WaybillError("NOT_FOUND", "This gateway takes no OAuth tokens. To take them, set oauth.");
  const { base, path } = placeOf(request);
  const suffix = path.slice(METADATA_PATH.length).replace(/\/$/, "");
  // Where our URL has a path, §3.1 puts the whole of it after the well-known part.
  const resource = [base + suffix, new URL(base).origin + suffix].find((url) => isOurUrl(url, base));
  if (!resource) throw new WaybillError("NOT_FOUND", `There is no such resource. Ours is at ${METADATA_PATH}.`);
  const scopes = publicScopes(oauth);
  const metadata = {
    resource,
    resource_name: "Waybill",
    authorization_servers: [oauth.issuer],
    scopes_supported: scopes.length > 0 ? scopes : undefined,
    bearer_methods_supported: ["header"],
  };
  return json(metadata, 200, { "cache-control": "max-age=60" });
}
