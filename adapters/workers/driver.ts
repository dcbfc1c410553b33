import { conflict, type Driver, type Statement } from "../sql/driver.ts";
import type { ObjectStorage } from "./runtime.ts";

/** The SQLite of a Durable Object. The runtime groups commits by itself. */
export function objectDriver(storage: ObjectStorage): Driver {
  const run = ({ sql, params = [] }: Statement) => storage.sql.exec(sql, ...params).toArray();
  return {
    query: async <Row>(statement: Statement) => run(statement) as Row[],
    async batch(statements) {
      storage.transactionSync(() => {
        for (const statement of statements) if (run(statement).length === 0 && statement.guard) throw conflict();
      });
      await storage.sync();
    },
    close: async () => {},
  };
}
