import type { BrokerSetting } from "../../config/kinds/broker.ts";

/** A connection to one stream or topic. It never retries: after a failure it is closed, and another is opened. */
export interface Broker {
  /** What each partition holds now. A stream is one partition. */
  ranges(): Promise<BrokerRange[]>;
  /** Returns the position of each message. A broker that we must trim keeps at least the latest `keep` messages. */
  append(messages: BrokerMessage[], keep: number): Promise<BrokerPosition[]>;
  close(): Promise<void>;
}

export type OpenBroker = (setting: BrokerSetting, topic: string) => Promise<Broker>;

/** What a worker reads. */
export interface BrokerMessage {
  jti: string;
  handle: string;
  skill?: string;
  /** Which delivery a claim would be, from 1. */
  delivery: number;
}

/** `position` counts all the messages that its partition has had before, so it goes back only when data is lost. */
export interface BrokerPosition {
  partition: string;
  position: number;
}

/** The positions from `start` up to, but not including, `end`. */
export interface BrokerRange {
  partition: string;
  start: number;
  end: number;
}
