import { bearer } from "./clients.js";

/** Calls the admin API as one caller. It gives the status and the body. */
export function adminOf(url, key) {
  return async (method, path, body) => {
    const headers = { ...bearer(key), "content-type": "application/json", connection: "close" };
    const response = await fetch(`${url}/admin${path}`, { method, headers, body: body && JSON.stringify(body) });
    return { status: response.status, body: response.status === 204 ? undefined : await response.json() };
  };
}
