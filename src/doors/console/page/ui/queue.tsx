/** A list of things to act on, in which nothing ever moves: what is done stays in its place, and what is new comes last. */
import { useRef, useState } from "preact/hooks";
import type { Resource } from "../gateway/resource.ts";
import { Button } from "./action.tsx";
import { Badge, Empty, Heading, Loaded, type Parent } from "./widgets.tsx";

export interface Queued<Item> {
  key: string;
  item: Item;
  /** Whether the gateway no longer lists it. */
  isGone: boolean;
}

interface QueueOptions<Item> {
  keyOf(item: Item): string;
  /** Whether one that is not listed may only have slipped to a later page. */
  mayBeBeyond?(item: Item): boolean;
}

interface QueuePageProps<Item> extends QueueOptions<Item>, Parent {
  title: string;
  /** How many wait. It is shown once the list has loaded. */
  about: string;
  list: Resource<unknown>;
  items: Item[];
  /** Says how something comes to be here, while nothing is. */
  hint: Parent["children"];
  card(entry: Queued<Item>): Parent["children"];
}

/** Its children follow the cards. */
export function QueuePage<Item>({ title, about, list, items, hint, card, children, ...options }: QueuePageProps<Item>) {
  const { entries, clearButton } = useQueue(items, options);
  return (
    <>
      <Heading title={title} about={list.data === undefined ? undefined : about}>
        {clearButton}
      </Heading>
      <Loaded resource={list}>
        {() => (
          <div class="stack">
            {entries.length === 0 && <Empty title="Nothing waits for you">{hint}</Empty>}
            {entries.map(card)}
            {children}
          </div>
        )}
      </Loaded>
    </>
  );
}

function useQueue<Item>(items: Item[], { keyOf, mayBeBeyond }: QueueOptions<Item>) {
  const seen = useRef(new Map<string, Item>()).current;
  const [, setClears] = useState(0);
  const listed = new Set(items.map(keyOf));
  for (const item of items) seen.set(keyOf(item), item);
  const entries = [...seen].map(([key, item]): Queued<Item> => {
    return { key, item, isGone: !listed.has(key) && !mayBeBeyond?.(item) };
  });
  const clear = () => {
    for (const key of seen.keys()) if (!listed.has(key)) seen.delete(key);
    setClears((clears) => clears + 1);
  };
  const clearButton = <Button label="Clear finished" isOff={!entries.some(({ isGone }) => isGone)} press={clear} />;
  return { entries, clearButton };
}

interface CardProps extends Parent {
  title: Parent["children"];
  /** What has become of it, in a word or two. */
  outcome: string | undefined;
}

export function Card({ title, outcome, children }: CardProps) {
  return (
    <article class={outcome ? "card finished" : "card"}>
      <div class="card-title">
        <h2>{title}</h2>
        <span class="outcome">
          <Badge tone={outcome ? "idle" : "warn"}>{outcome ?? "waiting"}</Badge>
        </span>
      </div>
      {children}
    </article>
  );
}
