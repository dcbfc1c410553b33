import type { Http } from "../../src/handoff/http.ts";

/** The Http port on `fetch`, which never says whether a failed request was sent. */
export const fetchHttp: Http = async ({ url, checkAddress: _unseen, ...request }) => {
  const response = await fetch(url, { ...request, redirect: "manual" });
  return {
    status: response.status,
    header: (name) => response.headers.get(name) ?? undefined,
    body: response.body ?? new Blob([]).stream(),
    discard: () => void response.body?.cancel().catch(() => {}),
  };
};
