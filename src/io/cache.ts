import { LRUCache } from "lru-cache";

/**
 * A map of at most so many entries, which forgets the least recently used first. With `idle`, it also forgets an entry
 * that has gone unused for that many milliseconds.
 */
export function boundedCache<Value extends {}>(entries: number, idle?: number): LRUCache<string, Value> {
  // The option `max` would allocate room for every entry up front.
  return new LRUCache({
    maxSize: entries,
    sizeCalculation: () => 1,
    ttl: idle,
    ttlResolution: 0,
    updateAgeOnGet: true,
  });
}
