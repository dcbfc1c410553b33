// @ts-expect-error KafkaJS has no types for its inner modules.
import RequestQueue from "kafkajs/src/network/requestQueue/index.js";

interface Queue {
  pending: unknown[];
  scheduleCheckPendingRequests(this: Queue): void;
}

/**
 * KafkaJS 2.2.4 checks each connection's empty queue every millisecond, by a timer with a negative delay, of which
 * Node 24 warns. A request that joins the queue schedules a check itself, so an empty queue needs none.
 */
export function stopIdleTimers(): void {
  const queue: Queue = RequestQueue.prototype;
  const schedule = queue.scheduleCheckPendingRequests;
  queue.scheduleCheckPendingRequests = function () {
    if (this.pending.length > 0) schedule.call(this);
  };
}
