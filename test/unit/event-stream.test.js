import { expect, onTestFinished, test, vi } from "vitest";
import { eventStream } from "../../src/doors/http/event-stream.ts";
import { Channel } from "../../src/io/channel.ts";

function open() {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const [events, request] = [new Channel(), new AbortController()];
  const onLeave = vi.fn(() => events.end());
  const { body } = eventStream(events, { keepAlive: 15_000, signal: request.signal, onLeave });
  return { reader: body.getReader(), request, onLeave };
}

test("an aborted request lets go of its stream once, before any cancel", async () => {
  const { reader, request, onLeave } = open();
  request.abort();
  expect([onLeave.mock.calls.length, vi.getTimerCount()]).toEqual([1, 0]);
  await reader.cancel();
  expect(onLeave).toHaveBeenCalledOnce();
});

test("a slow reader is kept, and one that takes nothing for minutes is let go", async () => {
  const { reader, onLeave } = open();
  for (let minute = 0; minute < 5; minute++) {
    await vi.advanceTimersByTimeAsync(60_000);
    await reader.read();
  }
  expect(onLeave).not.toHaveBeenCalled();
  await vi.advanceTimersByTimeAsync(180_000);
  expect([onLeave.mock.calls.length, vi.getTimerCount()]).toEqual([1, 0]);
});
