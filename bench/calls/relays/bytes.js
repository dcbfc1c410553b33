// `bytes.js PORT BACKEND`: the floor over HTTP. It passes bytes on, and reads none of them.
import { Pool } from "undici";
import { bodyOf, listen } from "../plain-http.js";

const [port, backend] = process.argv.slice(2);
const pool = new Pool(backend);
const headers = { "content-type": "application/json" };

listen(port, async (request, response) => {
  const reply = await pool.request({ path: request.url, method: "POST", headers, body: await bodyOf(request) });
  response.statusCode = reply.statusCode;
  response.setHeader("content-type", "application/json").end(await bodyOf(reply.body));
});
