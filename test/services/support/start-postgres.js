import { startPostgres } from "./postgres.js";

/** One server for all the tests of a project. A test that stops its server starts its own. */
export default async function setup(project) {
  const { url, close } = await startPostgres({ fsync: "off", max_connections: 300 });
  project.provide("postgres", url);
  return close;
}
